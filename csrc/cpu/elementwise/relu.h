// The activations that are cheap enough to apply to sums that are still in registers.
#pragma once

#include "cpu/simd/vector_types.h"

namespace sampan {

// `max` and `min` pass on a NaN that comes second.
inline constexpr auto relu = [](Vec x) { return max(Vec{}, x); };
inline constexpr auto hardswish = []<class V>(V x) {
  return x * (min(splat<V>(6), max(V{}, x + 3)) * splat<V>(1.0 / 6));
};

}  // namespace sampan
