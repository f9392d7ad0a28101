// The activations that are cheap enough to apply to sums that are still in registers.
#pragma once

#include "cpu/simd/simd.h"

namespace sampan {

// `max` and `min` pass on a NaN that comes second.
inline constexpr auto relu = [](Vec x) { return max(Vec{}, x); };
inline constexpr auto hardswish = [](Vec x) {
  return x * (min(splat(6), max(Vec{}, x + 3)) * (1.0f / 6));
};

}  // namespace sampan
