// Elementary functions of vectors, within a few ulp over the whole float32 range.
//
// Every polynomial is a minimax fit of the function's relative error, found by Lawson's reweighted
// least squares on 1000 Chebyshev nodes. The coefficients were rounded to float32 one at a time,
// lowest first, and the rest refitted to absorb each rounding.
#pragma once

#include <limits>
#include <numbers>

#include "cpu/simd/simd.h"

namespace sampan {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

namespace detail {

// Horner's rule, with the constant term first.
template <class... Rest>
[[gnu::always_inline]] inline Vec polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return first + x * polynomial(x, rest...);
  }
}

// ln 2 in two parts. The first has 9 bits, so its product with any exponent is exact.
inline constexpr float kLn2High = 355.0f / 512;
inline constexpr float kLn2Low = std::numbers::ln2 - kLn2High;

inline constexpr int kMantissaBits = 23, kExponentBias = 127;

inline Vec power_of_two(IntVec n) {
  return std::bit_cast<Vec>((n + kExponentBias) << kMantissaBits);
}

// exp(x) as 2^exponent * (1 + excess).
struct SplitExp {
  IntVec exponent;
  Vec excess;
};

[[gnu::always_inline]] inline SplitExp split_exp(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer, which is left in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  const Vec shifted = x * std::numbers::log2e_v<float> + kRounder;
  const Vec n = shifted - kRounder;
  const Vec r = x - n * kLn2High - n * kLn2Low;
  // (expm1(r) - r) / r^2 for |r| <= ln(2) / 2; the fit's error is 1.4e-8.
  const Vec tail =
      polynomial(r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366272f, 0.0013870696f);
  return {std::bit_cast<IntVec>(shifted) - std::bit_cast<int32_t>(kRounder), r + r * r * tail};
}

}  // namespace detail

[[gnu::always_inline]] inline Vec exp(Vec x) {
  // Lanes that would round to zero compute exp(0) instead, because underflow is slow on many
  // processors and masked attention is full of it.
  const IntVec vanishes = x < -104.0f;
  const auto [exponent, excess] = detail::split_exp(vanishes ? Vec{} : min(splat(89), x));
  // Two factors, since one cannot reach the subnormals or 2^128.
  const IntVec half = exponent >> 1;
  const Vec scale = detail::power_of_two(half);
  return vanishes ? Vec{} : (scale + scale * excess) * detail::power_of_two(exponent - half);
}

[[gnu::always_inline]] inline Vec log(Vec x) {
  using namespace detail;
  const IntVec is_small = x < std::numeric_limits<float>::min();
  const Vec normal = is_small ? abs(x) * 0x1p23f : abs(x);
  // x = 2^n * (1 + r), with 1 + r in [sqrt(1/2), sqrt(2)).
  const IntVec bits = std::bit_cast<IntVec>(normal);
  const IntVec exponent =
      (bits - std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2)) >> kMantissaBits;
  const Vec r = std::bit_cast<Vec>(bits - (exponent << kMantissaBits)) - 1.0f;
  const Vec n = __builtin_convertvector(exponent - (is_small & 23), Vec);
  // (log1p(r) - r) / r^2; the fit's error is 4.2e-9.
  const Vec tail = polynomial(r, -0.49999988f, 0.33333325f, -0.250016f, 0.20002f, -0.16608763f,
                              0.14181219f, -0.13244689f, 0.12908499f, -0.07622862f);
  const Vec result = n * kLn2High + (r + (r * r * tail + n * kLn2Low));
  const Vec special = x == 0.0f ? splat(-kInfinity) : x < 0.0f ? splat(kNan) : x;
  return (x > 0.0f) & (x < kInfinity) ? result : special;
}

[[gnu::always_inline]] inline Vec expm1(Vec x) {
  // From -20 down the result is -1. Half of it is computed first, as 2^128 is out of range.
  const auto [exponent, excess] = detail::split_exp(min(splat(89), max(splat(-20), x)));
  const Vec scale = detail::power_of_two(exponent - 1);
  return abs(x) < 0x1p-25f ? x : 2.0f * (scale * excess + (scale - 0.5f));
}

[[gnu::always_inline]] inline Vec log1p(Vec x) {
  // The correction is what rounding took from the sum, times the slope of the logarithm.
  const Vec sum = 1.0f + x;
  const Vec correction = (sum > 0.0f) & (sum < 0x1p24f) ? (x - (sum - 1.0f)) / sum : Vec{};
  return x == 0.0f ? x : log(sum) + correction;
}

[[gnu::always_inline]] inline Vec tanh(Vec x) {
  // With e = expm1(2|x|), which keeps its relative accuracy near 0. From 10 on the result is 1.
  const auto [exponent, excess] = detail::split_exp(2.0f * min(splat(10), abs(x)));
  const Vec scale = detail::power_of_two(exponent);
  const Vec e = scale * excess + (scale - 1.0f);
  return with_sign_of(x, e / (e + 2.0f));
}

[[gnu::always_inline]] inline Vec sigmoid(Vec x) {
  // exp(-x) would overflow while the result is still a subnormal.
  const Vec e = exp(-abs(x));
  return (x < 0.0f ? e : splat(1)) / (1.0f + e);
}

// exp(x^2) * erfc(x) for x in [0, 10.2], beyond which erfc itself is zero in float32.
[[gnu::always_inline]] inline Vec scaled_erfc(Vec x) {
  // The fit's error is 6.3e-8.
  const Vec t = 1.0f / (1.0f + 0.4f * x);
  return t * detail::polynomial(t, 0.22563696f, 0.22639695f, 0.20221451f, 0.19212526f, 0.08270971f,
                                0.083722584f, 0.08766695f, -0.14208686f, 0.041614007f);
}

[[gnu::always_inline]] inline Vec erf(Vec x) {
  // From 4 on the result is 1.
  const Vec a = min(splat(4), abs(x)), square = a * a;
  // erf(a) / a - 1 as a function of a^2 in [0, 1]; the fit's error is 4e-8.
  const Vec tail = detail::polynomial(square, 0.12837912f, -0.37612325f, 0.11280175f, -0.026711227f,
                                      0.004917484f, -0.00056312163f);
  return with_sign_of(x, a < 1.0f ? a + a * tail : 1.0f - exp(-square) * scaled_erfc(a));
}

}  // namespace sampan
