#pragma once

#include <numbers>

#include "cpu/simd/vector_math.h"

namespace sampan {

struct Normal {
  Vec cdf, density;
};

// The standard normal distribution. Going through erfc keeps the lower tail's relative accuracy.
[[gnu::always_inline]] inline Normal normal(Vec x) {
  constexpr float kRootHalf = std::numbers::sqrt2 / 2;
  const Vec bell = exp(-0.5f * x * x);
  const Vec tail = 0.5f * bell * scaled_erfc(min(splat(10.2f), abs(x) * kRootHalf));
  return {x < 0.0f ? tail : 1.0f - tail, bell * (std::numbers::inv_sqrtpi_v<float> * kRootHalf)};
}

// Replaces each `x` with `x * normal(x).cdf`. Every step is taken on all the vectors before the
// next, since the processor cannot see far enough ahead to overlap such long chains by itself.
template <int kCount>
[[gnu::always_inline]] inline void gelu_together(Vec (&x)[kCount]) {
  const auto each = [](const auto& step) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) step(i);
  };
  const auto evaluate = [&](Vec(&y)[kCount], const Vec(&at)[kCount], const auto& terms)
                            __attribute__((always_inline)) {
                              each([&](int i) { y[i] = splat(terms.back()); });
#pragma GCC unroll 8
                              for (int k = std::ssize(terms) - 2; k >= 0; --k)
                                each([&](int i) { y[i] = y[i] * at[i] + terms[k]; });
                            };
  // The tail is below the normal numbers from here on, and the power of two below is then zero.
  constexpr float kFarthest = 13.21f;
  constexpr float kRate = kErfcRate * std::numbers::sqrt2 / 2, kHalfLog2E = std::numbers::log2e / 2;
  // 2^f for |f| <= 1/2, with an error of 9.3e-8.
  constexpr std::array kExp2Terms{1.0f,         0.693147f,    0.24022247f,
                                  0.055507112f, 0.009671294f, 0.0013269404f};
  Vec distance[kCount], t[kCount], tail[kCount], fraction[kCount], bell[kCount];
  each([&](int i) { distance[i] = min(splat(kFarthest), abs(x[i])); });
  each([&](int i) { t[i] = 1 / (1 + kRate * distance[i]); });
  evaluate(tail, t, kErfcTerms);
  each([&](int i) {
    // The low bits get the exponent's field for half of exp(-x^2 / 2).
    const Vec square = distance[i] * distance[i],
              shifted = kRounder<Vec> + 126 - kHalfLog2E * square;
    fraction[i] = (kRounder<Vec> + 126 - shifted) - kHalfLog2E * square;
    tail[i] *= t[i] * std::bit_cast<Vec>(std::bit_cast<IntVec>(shifted) << 23);
  });
  evaluate(bell, fraction, kExp2Terms);
  each([&](int i) {
    tail[i] *= bell[i];
    x[i] *= x[i] < 0.0f ? tail[i] : 1.0f - tail[i];
  });
}

inline constexpr auto exact_gelu = [](Vec x) {
  Vec one[] = {x};
  return gelu_together(one), one[0];
};

}  // namespace sampan
