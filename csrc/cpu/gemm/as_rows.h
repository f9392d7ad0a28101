#pragma once

#include "cpu/copy.h"

namespace sampan {

// The vectors along the last axis as one matrix, so that a shared right operand is packed once.
inline Array as_rows(const Array& x) {
  if (x.rank() == 2) return x;
  const Dims shape{x.numel() / x.shape.back(), x.shape.back()};
  const std::optional<Array> view = x.reshaped(shape);
  return view ? *view : *clone(x).reshaped(shape);
}

}  // namespace sampan
