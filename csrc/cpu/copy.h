#pragma once

#include "runtime/array.h"

namespace sampan {

// Broadcasts `source` into `target`, which has the same dtype and does not overlap it.
void copy(const Array& source, const Array& target);

// Rows of fewer bytes than this are quicker to copy by element.
inline constexpr int64_t kShortestCopy = 16;

// Copies on the calling thread. The strides and the length are in bytes.
void copy_dense_rows(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                     int64_t rows, int64_t length);

void fill_zero(const Array& target);

// Sets to[row][column] = from[column][row], on the calling thread.
void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns);
void transpose(const double* from, int64_t from_stride, double* to, int64_t to_stride, int64_t rows,
               int64_t columns);

// A contiguous copy.
Array clone(const Array& array);

// The array itself if it is contiguous or absent, and otherwise a copy.
inline Array contiguous(const Array& array) {
  return !array || array.is_contiguous() ? array : clone(array);
}

}  // namespace sampan
