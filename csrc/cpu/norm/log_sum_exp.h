// The normaliser of a softmax, as the largest element and the logarithm of what is left.
#pragma once

#include "cpu/groups.h"
#include "cpu/simd/vector_math.h"

namespace sampan {

// exp(x) for x <= 0, in two thirds of the time. What would be subnormal is 0, which also spares
// later products their slow path.
inline Vec exp_nonpositive(Vec x) {
  const auto [exponent, excess] = detail::split_exp(max(splat(-88), x));
  const Vec scale = detail::power_of_two(exponent);
  return x < -87.33f ? Vec{} : scale + scale * excess;
}

// The elements less `peak`. Unused lanes hold -inf, whose exponential adds nothing to a sum.
inline Vec shifted(const float* x, int64_t lanes, Vec peak) {
  return load(x, lanes, -INFINITY) - peak;
}

// Finding the peak waits for memory, and the exponentials for arithmetic. Fetching the next group
// during the second hides the first.
Vec log_total(const auto& group, const float* x, Vec peak) {
  return log(sum(group, [&](int64_t i, auto lanes) {
    __builtin_prefetch(x + i + group.spacing());
    return exp_nonpositive(shifted(x + i, lanes, peak));
  }));
}

}  // namespace sampan
