#pragma once

#include "runtime/array.h"

namespace sampan {

// How far the matrix at `index` in the broadcast `batch` lies from the first one of `x`.
inline int64_t batch_offset(const Array& x, const Dims& batch, int64_t index) {
  int64_t offset = 0;
  for (int axis = x.rank() - 3, outer = batch.size() - 1; axis >= 0; --axis, --outer) {
    if (x.shape[axis] > 1) offset += index % batch[outer] * x.strides[axis];
    index /= batch[outer];
  }
  return offset;
}

}  // namespace sampan
