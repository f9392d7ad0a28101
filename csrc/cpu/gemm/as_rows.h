#pragma once

#include "cpu/copy.h"

namespace sampan {

// Up to this many multiply-adds, as for rotations and homogeneous coordinates, a plain loop ends
// sooner than a tile could be set up.
inline constexpr int64_t kTinyProduct = 64;

// The vectors along the last axis as one matrix, so that a shared right operand is packed once.
inline Array as_rows(const Array& x) {
  if (x.rank() == 2) return x;
  const Dims shape{x.numel() / x.shape.back(), x.shape.back()};
  const std::optional<Array> view = x.reshaped(shape);
  return view ? *view : *clone(x).reshaped(shape);
}

}  // namespace sampan
