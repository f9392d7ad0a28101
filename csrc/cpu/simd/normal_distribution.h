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

}  // namespace sampan
