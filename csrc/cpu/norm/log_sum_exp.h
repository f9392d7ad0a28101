// The normaliser of a softmax, as the largest element and the logarithm of what is left.
#pragma once

#include "cpu/groups.h"
#include "cpu/simd/vector_math.h"

namespace sampan {

// exp(max(x, least)) in two thirds of the time, where that is a normal number.
template <FloatSimd V>
[[gnu::always_inline]] inline V exp_from(ElementOf<V> least, V x) {
  const auto [exponent, excess] = detail::split_exp(max(splat<V>(least), x));
  const V scale = detail::power_of_two(exponent);
  return scale + scale * excess;
}

// exp(x) for x <= 0, and 0 below `least`. By default that is what would be subnormal, which also
// spares later products their slow path.
template <FloatSimd V>
[[gnu::always_inline]] inline V exp_nonpositive(V x,
                                                ElementOf<V> least = by_precision<V>(-87.33,
                                                                                     -708.39)) {
  return x < least ? V{} : exp_from(least, x);
}

// exp(x - peak), where only minus infinity gives less than exp(-64). Programs take logarithms of
// probabilities, and count on this floor of Paddle's to stay finite.
template <FloatSimd V>
[[gnu::always_inline]] inline V floored_exp(V x, V peak) {
  return x == -INFINITY ? V{} : exp_from(-64, x - peak);
}

// The elements less `peak`. Unused lanes hold -inf, whose exponential adds nothing to a sum.
Vec shifted(const auto* x, int64_t lanes, Vec peak) {
  return load_wide(x, lanes, -INFINITY) - peak;
}

// Finding the peak waits for memory, and the exponentials for arithmetic. Fetching the next group
// during the second hides the first.
Vec log_total(const auto& group, const auto* x, Vec peak) {
  return log(sum(group, [&](int64_t i, auto lanes) {
    __builtin_prefetch(x + i + group.spacing());
    return exp_nonpositive(shifted(x + i, lanes, peak));
  }));
}

}  // namespace sampan
