// Layer norm of the rows of T. The weight and the bias may be null.
#include "moments.h"
#include "teams.h"

INLINE Pack<float, kPack> load_or(const float* vector, Index member, float otherwise) {
  if (vector) return load_pack<kPack>(vector + member * kPack);
  Pack<float, kPack> pack;
  FOR_PACK(k) pack.of[k] = otherwise;
  return pack;
}

// A row stays in the cache between the passes.
KERNEL layer_norm(Groups groups, const T* __restrict__ x, const float* weight, const float* bias,
                  T* y, float* statistics, double epsilon) {
  const Team team(groups);
  const float size = groups.members * kPack;
  float sum = 0, rest = 0, squares = 0;
  FOR_MEMBER(m, team) {
    const auto pack = load_wide(x + team.offset(m));
    FOR_PACK(k) sum += pack.of[k];
  }
  const float mean = team.sum(sum) / size;
  FOR_MEMBER(m, team) {
    const auto pack = load_wide(x + team.offset(m));
    FOR_PACK(k) rest += pack.of[k] - mean, squares += (pack.of[k] - mean) * (pack.of[k] - mean);
  }
  rest = team.sum(rest) / size;
  const float variance = larger(team.sum(squares) / size - rest * rest, 0.0f);
  if (team.is_leader()) {
    statistics[team.group] = mean, statistics[groups.count + team.group] = rest;
    statistics[2 * groups.count + team.group] = variance;
  }
  const Moments moments{mean, rest, 1 / sqrtf(variance + static_cast<float>(epsilon))};
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto pack = load_wide(x + at), scales = load_or(weight, m, 1);
    const auto shifts = load_or(bias, m, 0);
    store_each(y + at, [&](int k) {
      return moments.standardized(pack.of[k]) * scales.of[k] + shifts.of[k];
    });
  }
}

INLINE void input_grad(const Groups& groups, const T* __restrict__ dy, const T* __restrict__ x,
                       const float* weight, const float* statistics, T* dx, double epsilon) {
  const Team team(groups);
  const auto moments =
      Moments::load(statistics, groups.count, team.is_live ? team.group : 0, epsilon);
  float sum = 0, product = 0;
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto grads = load_wide(dy + at), pack = load_wide(x + at), scales = load_or(weight, m, 1);
    FOR_PACK(k) {
      const float grad = grads.of[k] * scales.of[k];
      sum += grad, product += grad * moments.standardized(pack.of[k]);
    }
  }
  const float size = groups.members * kPack;
  sum = team.sum(sum) / size, product = team.sum(product) / size;
  FOR_MEMBER(m, team) {
    const Index at = team.offset(m);
    const auto grads = load_wide(dy + at), pack = load_wide(x + at), scales = load_or(weight, m, 1);
    store_each(dx + at, [&](int k) {
      const float along = moments.standardized(pack.of[k]) * product;
      return moments.scale * (grads.of[k] * scales.of[k] - sum - along);
    });
  }
}

// Here the groups are columns, and their members single elements. The results are [groups, splits].
INLINE void parameter_grads(const Groups& groups, unsigned first_block, const T* __restrict__ dy,
                            const T* __restrict__ x, const float* statistics, float* dweight,
                            float* dbias, double epsilon) {
  const Team team(groups, first_block);
  float sum = 0, product = 0;
  _Pragma("unroll 4") FOR_MEMBER(row, team) {
    const Index at = team.offset(row);
    const float grad = widen(dy[at]);
    const auto moments = Moments::load(statistics, groups.members, row, epsilon);
    sum += grad, product += grad * moments.standardized(widen(x[at]));
  }
  sum = team.sum(sum), product = team.sum(product);
  const Index at = team.group * groups.splits + team.split;
  if (team.is_leader()) dweight[at] = product, dbias[at] = sum;
}

KERNEL layer_norm_grad(Groups rows, Groups columns, Index row_blocks, const T* dy, const T* x,
                       const float* weight, const float* statistics, T* dx, float* dweight,
                       float* dbias, double epsilon) {
  if (blockIdx.x < row_blocks) return input_grad(rows, dy, x, weight, statistics, dx, epsilon);
  parameter_grads(columns, row_blocks, dy, x, statistics, dweight, dbias, epsilon);
}

KERNEL sum_splits(Groups groups, const float* first, const float* second, float* first_sums,
                  float* second_sums) {
  const Team team(groups);
  float a = 0, b = 0;
  FOR_MEMBER(m, team) a += first[team.offset(m)], b += second[team.offset(m)];
  a = team.sum(a), b = team.sum(b);
  if (team.is_leader()) first_sums[team.group] = a, second_sums[team.group] = b;
}
