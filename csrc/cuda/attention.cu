// What lies between attention's matrix products, where cuDNN does not serve. A group is one query's
// scores, which are float. The weights that come of them are T.
#include "functions.h"
#include "log_sum_exp.h"

struct Attention {
  Divisor queries, heads;
  double scale;
  Index is_causal;
  const T* mask;  // May be null.
  Index mask_strides[4];
  // Dropout, which a threshold of 0 turns off. `first` numbers this launch's first score.
  Scalar<Index> key[2];
  Index threshold, first;
  double kept_scale;
};

class Row {
 public:
  INLINE Row(const Attention& attention, const Team& team, const float* scores)
      : scores_(scores + team.start),
        mask_(attention.mask),
        mask_step_(attention.mask_strides[3]),
        first_(attention.first + team.start),
        threshold_(attention.threshold),
        seed_(seed_of(attention.key[0].get(), attention.key[1].get())),
        scale_(attention.scale),
        kept_scale_(attention.kept_scale) {
    Index sample = team.is_live ? team.group : 0;
    const Index query = attention.queries.take(sample), head = attention.heads.take(sample);
    const Index* strides = attention.mask_strides;
    if (mask_) mask_ += sample * strides[0] + head * strides[1] + query * strides[2];
    last_ = attention.is_causal ? query : team.end * kPack;
  }

  INLINE Pack<float, kPack> operator()(Index member) const {
    Pack<float, kPack> pack = load_pack<kPack>(scores_ + member * kPack);
    FOR_PACK(k) {
      const Index key = member * kPack + k;
      const float added = mask_ ? widen(mask_[key * mask_step_]) : 0;
      pack.of[k] = key > last_ ? -infinity() : pack.of[k] * scale_ + added;
    }
    return pack;
  }

  INLINE float dropped(float value, Index member, int k) const {
    const bool keeps = !threshold_ || dropout_keeps(seed_, first_ + member * kPack + k, threshold_);
    return keeps ? value * kept_scale_ : 0;
  }

 private:
  const float* scores_;
  const T* mask_;
  Index mask_step_, first_, threshold_, last_;
  Word seed_;
  float scale_, kept_scale_;
};

KERNEL attention_weights(Groups groups, Attention attention, const float* scores, T* weights,
                         float* denominators) {
  const Team team(groups);
  const Row row(attention, team, scores);
  const Total total = total_over(team, row);
  if (team.is_leader()) denominators[team.group] = total.largest + total.rest;
  FOR_MEMBER(m, team) {
    const auto pack = row(m);
    store_each(weights + team.offset(m),
               [&](int k) { return row.dropped(total.share(pack.of[k]), m, k); });
  }
}

// Turns `grads` from those of the weights into those of the scores. The totals are found again,
// since one float cannot hold that of a row which a large mask hides wholly.
KERNEL attention_weights_grad(Groups groups, Attention attention, const float* scores, T* weights,
                              T* grads) {
  const Team team(groups);
  const Row row(attention, team, scores);
  const Total total = total_over(team, row);
  float sum = 0;
  FOR_MEMBER(m, team) {
    const auto pack = row(m), given = load_wide(grads + team.offset(m));
    FOR_PACK(k) sum += total.share(pack.of[k]) * row.dropped(given.of[k], m, k);
  }
  sum = team.sum(sum);
  const float scale = attention.scale;
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto pack = row(m), given = load_wide(grads + at);
    store_each(weights + at, [&](int k) { return row.dropped(total.share(pack.of[k]), m, k); });
    store_each(grads + at, [&](int k) {
      return scale * total.share(pack.of[k]) * (row.dropped(given.of[k], m, k) - sum);
    });
  }
}
