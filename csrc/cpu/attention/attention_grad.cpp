// The gradient of attention, a block of scores at a time as in FlashAttention (Dao et al., 2022).
#include "cpu/attention/scores.h"
#include "cpu/gemm/slices.h"

namespace sampan::attention {
namespace {

constexpr int64_t kBlockKeys = 128;
// Rounding takes too much from a larger log-denominator, as in a row that a mask hides wholly.
constexpr float kLargestTrusted = 32;

// The gradients that involve one pair of a key and a value.
class PairGradient {
 public:
  PairGradient(const Call& call, const Operands& in, int64_t batch, int64_t shared)
      : call_(call), in_(in), batch_(batch), shared_(shared) {}

  void run() {
    std::fill_n(dkey_.data(), in_.keys * key_.columns, 0.0f);
    std::fill_n(dvalue_.data(), in_.keys * value_.columns, 0.0f);
    for (int64_t head = shared_ * in_.group; head < (shared_ + 1) * in_.group; ++head) {
      const int64_t count = queries_with_gradient(head), rows = piece_size(count, band_rows_, 6);
      for (int64_t top = 0; top < count; top += rows) {
        add_band(in_.band(batch_, head, top, std::min(rows, count - top)));
      }
      const Product dquery = into_head(call_.outputs[0], batch_, head);
      for (int64_t i = count; i < in_.queries; ++i) {
        std::fill_n(dquery.from(i, 0).data, key_.columns, 0.0f);
      }
    }
    write(dkey_, call_.outputs[1]);
    write(dvalue_, call_.outputs[2]);
  }

 private:
  float log_denominator(int64_t head, int64_t query) const {
    const Array& x = call_.inputs[7];
    return x.data()[batch_ * x.strides[0] + head * x.strides[1] + query * x.strides[2]];
  }

  // Padding gets a gradient of zeros, which adds nothing unless it meets an infinity.
  int64_t queries_with_gradient(int64_t head) const {
    const auto is_idle = [&](int64_t i) {
      const Band row = in_.band(batch_, head, i, 1);
      return is_zero(rows_of(call_.inputs[0], row)) && is_finite(rows_of(in_.query, row)) &&
             std::isfinite(log_denominator(head, i));
    };
    int64_t count = in_.queries;
    while (count > 0 && is_idle(count - 1)) --count;
    return count < in_.queries && is_finite(key_) && is_finite(value_) ? count : in_.queries;
  }

  // A weight is the exponential of its score less both the peak and the rest.
  void find_denominators(const Band& band, float* peaks, float* rests) const {
    for (int64_t i = 0; i < band.rows; ++i) {
      peaks[i] = log_denominator(band.head, band.top + i), rests[i] = 0;
    }
    const auto is_trusted = [](float x) { return std::abs(x) <= kLargestTrusted; };
    if (std::all_of(peaks, peaks + band.rows, is_trusted)) return;
    OnlineSoftmax softmax(band.rows);
    scores_.for_each_block(keys_transposed_, [&](int64_t, float* scores, int64_t width) {
      softmax.absorb(scores, scores_.stride, width);
    });
    for (int64_t i = 0; i < band.rows; ++i) {
      peaks[i] = softmax.peak(i), rests[i] = std::log(softmax.total(i));
    }
  }

  // The weighted mean of the gradients of a row's weights is the dot product of `dy` and `y`.
  void find_means(const Band& band, const Matrix& dy, float* means) const {
    float* const y = results_.data();
    copy_matrix(rows_of(call_.inputs[6], band), y, dy.columns);
    for (int64_t i = 0; i < band.rows; ++i) {
      Vec sum{};
      for_each_vector(dy.columns, [&](int64_t j, auto lanes) {
        sum += load(dy.row(i) + j, lanes) * load(y + i * dy.columns + j, lanes);
      });
      means[i] = sum_lanes(sum);
    }
  }

  void add_band(const Band& band) {
    const int64_t size = key_.columns, stride = scores_.stride;
    const Matrix dy{dy_.data(), band.rows, value_.columns, value_.columns};
    copy_matrix(rows_of(call_.inputs[0], band), dy_.data(), dy.columns);
    scores_.start(band);
    float peaks[kMostBandRows], rests[kMostBandRows], means[kMostBandRows];
    find_denominators(band, peaks, rests);
    find_means(band, dy, means);

    const PackedOperand packed_queries(scores_.scaled_queries(), band.keys),
        packed_dy(dy, band.keys);
    const Product dquery = into_head(call_.outputs[0], batch_, band.head).from(band.top, 0);
    const Product dkey{dkey_.data(), size}, dvalue{dvalue_.data(), dy.columns};
    scores_.for_each_block(keys_transposed_, [&](int64_t left, float* scores, int64_t width) {
      values_transposed_.multiply(dy, 0, left, width, {gradients_.data(), stride});
      // The scores become dropped weights, and the gradients of those become the scores'.
      const auto differentiate = [&](const auto& dropout) {
        for (int64_t i = 0; i < band.rows; ++i) {
          float *const p = scores + i * stride, *const g = &gradients_[i * stride];
          const float peak = peaks[i], rest = rests[i], mean = means[i];
          for (int64_t j = 0; j < width; j += kLanes) {
            const Vec weight = exp_nonpositive(load(p + j) - peak - rest, kLeastExponent);
            const Vec factor = dropout(i, left + j);
            store(g + j, weight * (load(g + j) * factor - mean));
            store(p + j, weight * factor);
          }
        }
      };
      if (in_.has_dropout()) {
        differentiate([&](int64_t i, int64_t j) { return in_.dropout_factor(band, i, j); });
      } else {
        differentiate([](int64_t, int64_t) { return splat(1); });
      }
      const Matrix weights{scores, band.rows, width, stride};
      const Matrix dscores{gradients_.data(), band.rows, width, stride};
      keys_.multiply(dscores, left, 0, size, left ? dquery.accumulating() : dquery);
      packed_queries.multiply(dscores.transposed(), 0, 0, size, dkey.from(left, 0).accumulating());
      packed_dy.multiply(weights.transposed(), 0, 0, dy.columns,
                         dvalue.from(left, 0).accumulating());
    });
    scale_rows(dquery, band.rows, size, [&](int64_t) { return in_.scale; });
  }

  void write(const Scratch<>& sums, const Array& output) const {
    const Product c = into_head(output, batch_, shared_);
    copy_matrix({sums.data(), in_.keys, output.shape[3], output.shape[3]}, c.data, c.row_stride);
  }

  const Call& call_;
  const Operands& in_;
  const int64_t batch_, shared_;
  // Half of a causal band's last square is wasted, so a short sequence takes lower bands.
  const int64_t band_rows_ =
      std::min(in_.queries, in_.is_causal&& in_.keys < 2048 ? 48 : kMostBandRows);
  const Matrix key_ = head_of(in_.key, batch_, shared_),
               value_ = head_of(in_.value, batch_, shared_);
  const PackedOperand keys_{key_, in_.queries}, keys_transposed_{key_.transposed(), in_.queries},
      values_transposed_{value_.transposed(), in_.queries};
  Scores scores_{in_, band_rows_, kBlockKeys};
  const Scratch<> gradients_{size_t(band_rows_ * scores_.stride)};
  const Scratch<> dy_{size_t(band_rows_ * value_.columns)},
      results_{size_t(band_rows_ * value_.columns)};
  // In the outputs a head's rows lie far apart, and would compete for a few of the cache's sets.
  const Scratch<> dkey_{size_t(in_.keys * key_.columns)},
      dvalue_{size_t(in_.keys * value_.columns)};
};

void backward(const Call& call) {
  const Operands in(call.inputs.subspan(1), call.attributes);
  const int64_t shared_heads = in.key.shape[2];
  const int64_t grain = kProductGrain / (2 * in.work_per_head * in.group);
  parallel_for(in.query.shape[0] * shared_heads, grain, [&](int64_t begin, int64_t end) {
    for (int64_t pair = begin; pair < end; ++pair) {
      PairGradient(call, in, pair / shared_heads, pair % shared_heads).run();
    }
  });
}

const Registration kRegistration{"attention_grad", {backward, is_float32}};

}  // namespace
}  // namespace sampan::attention
