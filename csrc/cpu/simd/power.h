// Powers and logarithms of float32 that go through float64, so that exact results come out exact:
// programs truncate 10 ** 3 and log2(8) to integers.
#pragma once

#include "cpu/simd/vector_math.h"

namespace sampan {

namespace detail {

// For a positive normal number, with a relative error of 5e-12.
[[gnu::always_inline]] inline DoubleVec short_log2(DoubleVec x) {
  const auto [exponent, r] = split_mantissa(x);
  const DoubleVec s = r / (2 + r), z = s * s;
  return to_floats(exponent) + s * paired_polynomial(z, z * z, 2.885390081789987,
                                                     0.9617966734515485, 0.5770835660048659,
                                                     0.41167376623771057, 0.3407120415619086);
}

// Within float32's range, with a relative error of 1e-10.
[[gnu::always_inline]] inline DoubleVec short_exp2(DoubleVec x) {
  x = min(splat<DoubleVec>(200), max(splat<DoubleVec>(-200), x));
  const DoubleVec shifted = x + kRounder<DoubleVec>, r = x - (shifted - kRounder<DoubleVec>);
  return power_of_two(rounded_bits(shifted)) *
         paired_polynomial(r, r * r, 1.0, 0.6931471805599453, 0.24022650922288757,
                           0.055504108839096185, 0.009618056678524637, 0.001333350238616277,
                           0.0001546144469856913, 1.5297323760701075e-05);
}

}  // namespace detail

// `factor` times the base-2 logarithm.
[[gnu::always_inline]] inline Vec scaled_log2(Vec x, double factor) {
  const auto log2 = [=](DoubleVec size) { return detail::short_log2(size) * factor; };
  return detail::with_log_limits(x, in_float64(log2, abs(x)));
}

// Its special cases are C's.
[[gnu::always_inline]] inline Vec pow(Vec x, Vec y) {
  const auto power = [](DoubleVec base, DoubleVec exponent) __attribute__((always_inline)) {
    return detail::short_exp2(exponent * detail::short_log2(base));
  };
  const Vec size = abs(x);
  Vec result = in_float64(power, size, y);
  if (!any(~((x > 0) & (x < kInfinity) & (abs(y) < kInfinity)))) return result;

  const Vec extreme = (size == 0) == (y < 0) ? splat(kInfinity) : Vec{};
  result = (size == 0) | (size == kInfinity) ? extreme : result;
  const IntVec is_whole = round(y) == y, is_odd = is_whole & (round(0.5f * y) != 0.5f * y);
  result = is_odd ? with_sign_of(x, result) : result;
  result = (x != x) | (y != y) | ((x < 0) & (size < kInfinity) & ~is_whole) ? splat(kNan) : result;
  return (y == 0) | (x == 1) | ((size == 1) & (abs(y) == kInfinity)) ? splat(1) : result;
}

}  // namespace sampan
