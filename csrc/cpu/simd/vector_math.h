// Exponentials and logarithms of vectors, within a few ulp over the whole range of their type.
//
// Every float32 polynomial is a minimax fit of the function's relative error, found by Lawson's
// reweighted least squares on 1000 Chebyshev nodes. The coefficients were rounded one at a time,
// lowest first, and the rest refitted to absorb each rounding. The float64 ones interpolate at
// Chebyshev nodes.
#pragma once

#include <limits>
#include <numbers>
#include <tuple>

#include "cpu/simd/vector_types.h"

namespace sampan {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// One of two constants, by the precision of V.
template <FloatSimd V>
constexpr ElementOf<V> by_precision(double float32, double float64) {
  return static_cast<ElementOf<V>>(std::is_same_v<V, Vec> ? float32 : float64);
}

namespace detail {

// Horner's rule, with the constant term first.
template <class V, class... Rest>
[[gnu::always_inline]] inline V polynomial(V x, ElementOf<V> first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat<V>(first);
  } else {
    return first + x * polynomial(x, rest...);
  }
}

// Horner's rule in `square`, on pairs of terms. A long polynomial then waits half as long.
template <class V, class... Rest>
[[gnu::always_inline]] inline V paired_polynomial(V x, V square, ElementOf<V> first, Rest... rest) {
  if constexpr (sizeof...(rest) < 2) {
    return polynomial(x, first, rest...);
  } else {
    return [&](ElementOf<V> second, auto... others) __attribute__((always_inline)) {
      return (first + x * second) + square * paired_polynomial(x, square, others...);
    }(rest...);
  }
}

// ln 2 in two parts. The first has few bits, so its product with any exponent is exact.
template <class V>
inline constexpr auto kLn2High = by_precision<V>(355.0 / 512, 0x1.62e42ffp-1);
template <class V>
inline constexpr auto kLn2Low =
    by_precision<V>(std::numbers::ln2 - 355.0 / 512, -0x1.718432a1b0e26p-35);

template <class V>
using Limits = std::numeric_limits<ElementOf<V>>;
template <class V>
inline constexpr int kMantissaBits = Limits<V>::digits - 1;

inline Vec power_of_two(IntVec n) { return std::bit_cast<Vec>((n + 127) << 23); }
inline DoubleVec power_of_two(LongVec n) { return std::bit_cast<DoubleVec>((n + 1023) << 52); }

// exp(x) as 2^exponent * (1 + excess).
template <class V>
struct SplitExp {
  IntsOf<V> exponent;
  V excess;
};

template <FloatSimd V>
[[gnu::always_inline]] inline SplitExp<V> split_exp(V x) {
  const V shifted = x * std::numbers::log2e_v<ElementOf<V>> + kRounder<V>;
  const V n = shifted - kRounder<V>;
  const V r = x - n * kLn2High<V> - n * kLn2Low<V>;
  // (expm1(r) - r) / r^2 for |r| <= ln(2) / 2; the fits' errors are 1.4e-8 and 1.4e-18.
  V tail;
  if constexpr (std::is_same_v<V, Vec>) {
    tail = polynomial(r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366272f, 0.0013870696f);
  } else {
    tail = paired_polynomial(r, r * r, 0.5, 0.1666666666666667, 0.04166666666666667,
                             0.008333333333326084, 0.0013888888888883711, 0.0001984126987500228,
                             2.480158732567746e-05, 2.755725517000089e-06, 2.755727347871858e-07,
                             2.5105312729622103e-08, 2.09147553258932e-09);
  }
  return {rounded_bits(shifted), r + r * r * tail};
}

// A positive normal number as 2^exponent * (1 + excess), with 1 + excess in [sqrt(1/2), sqrt(2)).
template <FloatSimd V>
[[gnu::always_inline]] inline SplitExp<V> split_mantissa(V x) {
  using Ints = IntsOf<V>;
  constexpr auto kLeast = std::bit_cast<ElementOf<Ints>>(std::numbers::sqrt2_v<ElementOf<V>> / 2);
  const Ints bits = std::bit_cast<Ints>(x), exponent = (bits - kLeast) >> kMantissaBits<V>;
  return {exponent, std::bit_cast<V>(bits - (exponent << kMantissaBits<V>)) - 1};
}

// log1p(r) - r, for the excess of a mantissa.
[[gnu::always_inline]] inline Vec log_tail(Vec r) {
  // The fit's error is 4.2e-9.
  return r * r *
         polynomial(r, -0.49999988f, 0.33333325f, -0.250016f, 0.20002f, -0.16608763f, 0.14181219f,
                    -0.13244689f, 0.12908499f, -0.07622862f);
}

[[gnu::always_inline]] inline DoubleVec log_tail(DoubleVec r) {
  // log1p(r) is 2 atanh(s). This fits (2 atanh(s) - 2s) / s^3 in s^2, with an error of 3.1e-16.
  const DoubleVec s = r / (2 + r), z = s * s, half_square = 0.5 * r * r;
  const DoubleVec fit = paired_polynomial(
      z, z * z, 0.666666666666667, 0.39999999999899505, 0.28571428625975487, 0.2222221113479508,
      0.18182889125261723, 0.15331721600556042, 0.14616449685043406);
  return s * (half_square + z * fit) - half_square;
}

// `result` where `x` is positive and finite, and elsewhere what any logarithm gives.
template <FloatSimd V>
[[gnu::always_inline]] inline V with_log_limits(V x, V result) {
  const V special = x == 0 ? splat<V>(-kInfinity) : x < 0 ? splat<V>(kNan) : x;
  return (x > 0) & (x < kInfinity) ? result : special;
}

}  // namespace detail

template <FloatSimd V>
[[gnu::always_inline]] inline V exp(V x) {
  // Lanes that would round to zero compute exp(0) instead, because underflow is slow on many
  // processors and masked attention is full of it.
  const IntsOf<V> vanishes = x < by_precision<V>(-104, -746);
  const V bounded = min(splat<V>(by_precision<V>(89, 710)), x);
  const auto [exponent, excess] = detail::split_exp<V>(vanishes ? V{} : bounded);
  // Two factors, since one reaches neither the subnormals nor infinity.
  const IntsOf<V> half = exponent >> 1;
  const V scale = detail::power_of_two(half);
  return vanishes ? V{} : (scale + scale * excess) * detail::power_of_two(exponent - half);
}

template <FloatSimd V>
[[gnu::always_inline]] inline V log(V x) {
  using namespace detail;
  const IntsOf<V> is_small = x < Limits<V>::min();
  const auto [exponent, r] =
      split_mantissa<V>(is_small ? abs(x) * (1 / Limits<V>::epsilon()) : abs(x));
  const V n = to_floats(exponent - (is_small & kMantissaBits<V>));
  return with_log_limits(x, n * kLn2High<V> + (r + (log_tail(r) + n * kLn2Low<V>)));
}

template <FloatSimd V>
[[gnu::always_inline]] inline V expm1(V x) {
  // Below the lower bound the result is -1. Half of it is computed first, so as not to overflow.
  const V low = splat<V>(by_precision<V>(-20, -40)), high = splat<V>(by_precision<V>(89, 710));
  const auto [exponent, excess] = detail::split_exp(min(high, max(low, x)));
  const V scale = detail::power_of_two(exponent - 1);
  return abs(x) < detail::Limits<V>::epsilon() / 4 ? x : 2 * (scale * excess + (scale - 0.5f));
}

template <FloatSimd V>
[[gnu::always_inline]] inline V log1p(V x) {
  // The correction is what rounding took from the sum, times the slope of the logarithm.
  const V sum = 1 + x;
  const V correction =
      (sum > 0) & (sum < 2 / detail::Limits<V>::epsilon()) ? (x - (sum - 1)) / sum : V{};
  return x == 0 ? x : log(sum) + correction;
}

// log(1 + exp(-|x|)), which is what softplus adds to relu.
template <FloatSimd V>
[[gnu::always_inline]] inline V softplus_excess(V x) {
  const V e = exp(-abs(x));
  if constexpr (std::is_same_v<V, DoubleVec>) {
    return log1p(e);
  } else {
    // The series of 2 atanh(s), with s at most 1/3.
    const Vec twice = e / (1 + 0.5f * e), z = 0.25f * twice * twice;
    return twice + twice * z *
                       detail::paired_polynomial(z, z * z, 1.0f / 3, 1.0f / 5, 1.0f / 7, 1.0f / 9,
                                                 1.0f / 11, 1.0f / 13);
  }
}

template <FloatSimd V>
[[gnu::always_inline]] inline V tanh(V x) {
  // With e = expm1(2|x|), which keeps its relative accuracy near 0. At the bound the result is 1.
  const V size = min(splat<V>(by_precision<V>(10, 20)), abs(x));
  const auto [exponent, excess] = detail::split_exp<V>(2 * size);
  const V scale = detail::power_of_two(exponent);
  const V e = scale * excess + (scale - 1);
  return with_sign_of(x, e / (e + 2));
}

template <FloatSimd V>
[[gnu::always_inline]] inline V sigmoid(V x) {
  // exp(-x) would overflow while the result is still a subnormal.
  const V e = exp(-abs(x));
  return (x < 0 ? e : splat<V>(1)) / (1 + e);
}

// exp(x^2) * erfc(x) is t times this polynomial in t = 1 / (1 + kErfcRate * x), for x in [0, 10.2].
// Beyond that erfc itself is zero in float32. The fit's error is 6.3e-8.
inline constexpr float kErfcRate = 0.4f;
inline constexpr std::array kErfcTerms{0.22563696f, 0.22639695f,  0.20221451f,
                                       0.19212526f, 0.08270971f,  0.083722584f,
                                       0.08766695f, -0.14208686f, 0.041614007f};

[[gnu::always_inline]] inline Vec scaled_erfc(Vec x) {
  const Vec t = 1.0f / (1.0f + kErfcRate * x);
  return t * std::apply([=](auto... terms) { return detail::polynomial(t, terms...); }, kErfcTerms);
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
