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
  // The tail is below the normal numbers from here on, and the power of two below is then zero.
  constexpr float kFarthest = 13.25f;
  Vec distance[kCount], ratio[kCount];
  detail::SplitExp<Vec> bell[kCount];
  each([&](int i) { distance[i] = min(splat(kFarthest), abs(x[i])); });
  each([&](int i) { ratio[i] = scaled_erfc(distance[i] * (std::numbers::sqrt2_v<float> / 2)); });
  each([&](int i) { bell[i] = detail::split_exp(-0.5f * distance[i] * distance[i]); });
  each([&](int i) {
    const Vec scale = 0.5f * detail::power_of_two(bell[i].exponent);
    const Vec tail = (scale + scale * bell[i].excess) * ratio[i];
    x[i] *= x[i] < 0.0f ? tail : 1.0f - tail;
  });
}

}  // namespace sampan
