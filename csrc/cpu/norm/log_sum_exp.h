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

// exp(max(x, least)) for x up to 88, in half the operations, for results that will be rounded to T.
// By default the least gives 0, since its power of two has the exponent field 0.
template <Half T>
[[gnu::always_inline]] inline Vec short_exp(Vec x, float least = -88) {
  constexpr float kLog2E = std::numbers::log2e_v<float>, kBiased = kRounder<Vec> + 127;
  x = max(splat(least), x);
  const Vec shifted = x * kLog2E + kBiased, r = x * kLog2E - (shifted - kBiased);
  // 2^r for |r| <= 1/2; the fits' errors are 2.8e-6 and 1.1e-7, under a thousandth of T's last
  // place.
  const Vec power =
      std::is_same_v<T, BFloat16>
          ? detail::polynomial(r, 1.0f, 0.6931242f, 0.24024099f, 0.055906426f, 0.009582853f)
          : detail::polynomial(r, 1.0f, 0.693147f, 0.24022242f, 0.055507336f, 0.009671513f,
                               0.0013264727f);
  return power * std::bit_cast<Vec>(std::bit_cast<detail::Words>(shifted) << 23);
}

// These two are as accurate as a result of the type T needs.
template <class T>
[[gnu::always_inline]] inline Vec exp_nonpositive_for(Vec x) {
  if constexpr (Half<T>) return short_exp<T>(x);
  return exp_nonpositive(x);
}

template <class T>
[[gnu::always_inline]] inline Vec floored_exp_for(Vec x, Vec peak) {
  // float16 rounds the floor to zero.
  if constexpr (std::is_same_v<T, Float16>) return short_exp<T>(x - peak);
  if constexpr (Half<T>) return x == -INFINITY ? Vec{} : short_exp<T>(x - peak, -64);
  return floored_exp(x, peak);
}

// The elements less `peak`. Unused lanes hold -inf, whose exponential adds nothing to a sum.
Vec shifted(const auto* x, auto lanes, Vec peak) { return load_wide(x, lanes, -INFINITY) - peak; }

// Finding the peak waits for memory, and the exponentials for arithmetic. Fetching the next group
// during the second hides the first.
template <class T>
Vec log_total(const auto& group, const T* x, Vec peak) {
  return log(sum(group, [&](int64_t i, auto lanes) {
    __builtin_prefetch(x + i + group.spacing());
    return exp_nonpositive_for<T>(shifted(x + i, lanes, peak));
  }));
}

}  // namespace sampan
