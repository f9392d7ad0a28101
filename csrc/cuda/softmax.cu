// Softmax and cross-entropy over each group of T.
#include "log_sum_exp.h"

INLINE Total total_of(const Team& team, const T* x) {
  return total_over(team, [&](Index m) { return load_wide(x + team.offset(m)); });
}

KERNEL softmax(Groups groups, const T* __restrict__ x, T* y, Index takes_log) {
  const Team team(groups);
  const Total total = total_of(team, x);
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto pack = load_wide(x + at);
    store_each(y + at, [&](int k) {
      return takes_log ? total.log_share(pack.of[k]) : total.share(pack.of[k]);
    });
  }
}

KERNEL softmax_grad(Groups groups, const T* __restrict__ dy, const T* __restrict__ y, T* dx,
                    Index takes_log) {
  const Team team(groups);
  float sum = 0;
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto grads = load_wide(dy + at), results = load_wide(y + at);
    FOR_PACK(k) sum += takes_log ? grads.of[k] : grads.of[k] * results.of[k];
  }
  sum = team.sum(sum);
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto grads = load_wide(dy + at), results = load_wide(y + at);
    store_each(dx + at, [&](int k) {
      return takes_log ? grads.of[k] - expf(results.of[k]) * sum
                       : results.of[k] * (grads.of[k] - sum);
    });
  }
}

// Here the groups are rows. One of `losses` and `terms` is null.
KERNEL cross_entropy(Groups groups, const T* __restrict__ x, const Index* labels, T* losses,
                     float* terms, float* totals, Index ignored, Faults faults) {
  const Team team(groups);
  const Total total = total_of(team, x);
  if (!team.is_leader()) return;
  const Index row = team.group, label = labels[row];
  const bool counts = label != ignored && faults.is_in_range(label, 0, groups.members * kPack);
  const float loss = counts ? -total.log_share(widen(x[team.start + label])) : 0;
  if (losses) losses[row] = narrow<T>(loss);
  if (terms) terms[row] = loss;
  totals[row] = total.largest, totals[groups.count + row] = total.rest;
}

// Divides the sum of `terms`, or else 1, by how many labels count. There is one group.
KERNEL mean_over_labels(Groups groups, const float* terms, const Index* labels, T* mean,
                        float* share, Index ignored) {
  const Team team(groups);
  float sum = 0;
  Index count = 0;
  FOR_MEMBER(m, team) sum += terms ? terms[m] : 0, count += labels[m] != ignored;
  sum = team.sum(sum), count = larger<Index>(team.sum(count), 1);
  if (!team.is_leader()) return;
  if (mean) *mean = narrow<T>(sum / count);
  if (share) *share = 1.0f / count;
}

// With a `share`, `dy` is one number.
KERNEL cross_entropy_grad(Groups groups, const float* dy, const float* share,
                          const T* __restrict__ x, const Index* labels, const float* totals, T* dx,
                          Index ignored) {
  const Team team(groups);
  const Index row = team.is_live ? team.group : 0, label = labels[row];
  const Total total{totals[row], totals[groups.count + row]};
  const float scale = share ? *dy * *share : dy[row];
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto pack = load_wide(x + at);
    store_each(dx + at, [&](int k) {
      const float slope = expf(total.log_share(pack.of[k])) - (m * kPack + k == label);
      return label == ignored ? 0 : scale * slope;
    });
  }
}
