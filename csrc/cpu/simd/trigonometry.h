// Circular functions of vectors, within a few ulp. The polynomials interpolate at Chebyshev nodes.
#pragma once

#include <cmath>

#include "cpu/simd/vector_math.h"

namespace sampan {

template <class V>
struct SinCos {
  V sin, cos;
};

// The sine and the cosine of `r + quarters * pi / 2`, for |r| up to a little over pi / 4.
template <FloatSimd V>
[[gnu::always_inline]] inline SinCos<V> sin_cos(V r, IntsOf<V> quarters) {
  using detail::polynomial;
  using Ints = IntsOf<V>;
  const V z = r * r;
  V odd, even;  // (sin(r) - r) / r^3 and (cos(r) - 1 + r^2 / 2) / r^4.
  if constexpr (std::is_same_v<V, Vec>) {
    odd = polynomial(z, -0.166666667f, 0.00833333169f, -0.000198399906f, 2.72376995e-06f);
    even = polynomial(z, 0.0416666644f, -0.00138882554f, 2.45378516e-05f);
  } else {
    odd = polynomial(z, -0.16666666666666666, 0.008333333333333331, -0.00019841269841265065,
                     2.7557319219339167e-06, -2.5052106232447578e-08, 1.6058531618986147e-10,
                     -7.586697117706918e-13);
    even = polynomial(z, 0.041666666666666664, -0.0013888888888887398, 2.480158729876569e-05,
                      -2.7557317271729793e-07, 2.08761462684032e-09, -1.1382632425521717e-11);
  }
  const V sine = r + r * z * odd, cosine = 1 + z * (z * even - 0.5f);
  const auto negated = [](V x, Ints turns) {
    return std::bit_cast<V>(std::bit_cast<Ints>(x) ^ (turns & 2) << (8 * sizeof x[0] - 2));
  };
  const Ints is_swapped = (quarters & 1) != 0;
  return {negated(is_swapped ? cosine : sine, quarters),
          negated(is_swapped ? sine : cosine, quarters + 1)};
}

namespace detail {

// x - n * pi / 2, by Cody and Waite's method. The first two parts have 33 bits.
[[gnu::always_inline]] inline DoubleVec less_quarter_turns(DoubleVec x, DoubleVec n) {
  return x - n * 0x1.921fb544p+0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69;
}

[[gnu::always_inline]] inline Vec less_quarter_turns(Vec x, Vec n) {
#if defined(__AVX2__)
  // Fused products are exact, so the parts may have all their bits.
  for (const float part : {0x1.921fb6p+0f, -0x1.777a5cp-25f, -0x1.ee59dap-50f}) {
#if defined(__AVX512F__)
    x = _mm512_fnmadd_ps(n, splat(part), x);
#else
    x = _mm256_fnmadd_ps(n, splat(part), x);
#endif
  }
  return x;
#else
  return in_float64([](DoubleVec a, DoubleVec b) { return less_quarter_turns(a, b); }, x, n);
#endif
}

// Applies `pick` to the sine and the cosine, or `exact` to an angle too large to reduce here.
template <FloatSimd V, class Pick, class Exact>
[[gnu::always_inline]] inline V circular(V x, Pick pick, Exact exact) {
  const IntsOf<V> is_large = abs(x) > 0x1p17f;
  const V shifted = (is_large ? V{} : x) * (2 * std::numbers::inv_pi_v<ElementOf<V>>)+kRounder<V>;
  const V r = less_quarter_turns(x, shifted - kRounder<V>);
  const V result = pick(sin_cos<V>(r, std::bit_cast<IntsOf<V>>(shifted) & 3));
  if (!any(is_large)) [[likely]] {
    return result;
  }
  return is_large ? by_lane(exact, x) : result;
}

// For `t` in [0, 1]. The fits of (atan(t) - t) / t^3 have errors of 1.6e-8 and 5e-18.
template <FloatSimd V>
[[gnu::always_inline]] inline V unit_atan(V t) {
  const V z = t * t;
  if constexpr (std::is_same_v<V, Vec>) {
    return t + t * z *
                   paired_polynomial(z, z * z, -0.333333317f, 0.199997393f, -0.142785687f,
                                     0.110337641f, -0.0865688043f, 0.0625016944f, -0.035871539f,
                                     0.0135077714f, -0.00238699732f);
  } else {
    return t + t * z *
                   paired_polynomial(
                       z, z * z, -0.3333333333333333, 0.19999999999999554, -0.14285714285648404,
                       0.11111111107234799, -0.09090908969557403, 0.07692305354678655,
                       -0.06666636435777692, 0.05882074956371294, -0.05261265735709454,
                       0.04752086773576656, -0.04308119655330471, 0.03872640214042632,
                       -0.033750132001619734, 0.027567942297344678, -0.020238706986393514,
                       0.012756172907694298, -0.006575683344151699, 0.002622977891906089,
                       -0.0007518472526973822, 0.0001368724853148122, -1.1832505417555692e-05);
  }
}

}  // namespace detail

template <FloatSimd V>
[[gnu::always_inline]] inline V sin(V x) {
  const auto pick = [](SinCos<V> both) { return both.sin; };
  return x == 0 ? x : detail::circular(x, pick, [](double angle) { return std::sin(angle); });
}

template <FloatSimd V>
[[gnu::always_inline]] inline V cos(V x) {
  const auto pick = [](SinCos<V> both) { return both.cos; };
  return detail::circular(x, pick, [](double angle) { return std::cos(angle); });
}

template <FloatSimd V>
[[gnu::always_inline]] inline V tan(V x) {
  const auto pick = [](SinCos<V> both) { return both.sin / both.cos; };
  return x == 0 ? x : detail::circular(x, pick, [](double angle) { return std::tan(angle); });
}

// The angle of the point (x, y).
template <FloatSimd V>
[[gnu::always_inline]] inline V atan2(V y, V x) {
  constexpr auto kPi = std::numbers::pi_v<ElementOf<V>>;
  const V across = abs(x), up = abs(y);
  const IntsOf<V> is_steep = up > across;
  const V ratio = (is_steep ? across : up) / (is_steep ? up : across);
  // Two zeros or two infinities have no ratio.
  V angle = detail::unit_atan<V>(up != across ? ratio : up == 0 ? V{} : splat<V>(1));
  angle = is_steep ? kPi / 2 - angle : angle;
  return with_sign_of(y, std::bit_cast<IntsOf<V>>(x) < 0 ? kPi - angle : angle);
}

}  // namespace sampan
