// Views of float32 matrices, and copies between their layouts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace sampan {

class Memo;

struct Matrix {
  const float* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t row_stride = 0, column_stride = 1;
  Memo* memo = nullptr;  // Where to keep packed copies, if the elements never change.

  const float* row(int64_t i) const { return data + i * row_stride; }
  int64_t column_offset(int64_t j) const { return j * column_stride; }

  // Names in the memo a copy in the layout that the two numbers stand for.
  std::array<int64_t, 8> key(int64_t layout, int64_t variant = 0) const {
    return {reinterpret_cast<intptr_t>(data),
            rows,
            columns,
            row_stride,
            column_stride,
            layout,
            variant};
  }

  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride, memo}; }
  Matrix block(int64_t top, int64_t left, int64_t height, int64_t width) const {
    return {row(top) + column_offset(left), height, width, row_stride, column_stride, memo};
  }
  // As much of a block as lies inside the matrix.
  Matrix clipped(int64_t top, int64_t left, int64_t height, int64_t width) const {
    return block(top, left, std::min(height, rows - top), std::min(width, columns - left));
  }
};

// A matrix whose rows and columns are unevenly spaced, such as the patches of an image.
struct GatheredMatrix {
  const float* data;
  int64_t rows, columns;
  const int64_t *row_offsets, *column_offsets;

  const float* row(int64_t i) const { return data + row_offsets[i]; }
  int64_t column_offset(int64_t j) const { return column_offsets[j]; }

  GatheredMatrix transposed() const { return {data, columns, rows, column_offsets, row_offsets}; }
  GatheredMatrix block(int64_t top, int64_t left, int64_t height, int64_t width) const {
    return {data, height, width, row_offsets + top, column_offsets + left};
  }
};

// Writes `source` to row-major memory, on the calling thread.
void copy_matrix(const Matrix& source, float* target, int64_t row_stride);

// Whether every element is so. They stop at the first that is not.
bool is_zero(const Matrix& x);
bool is_finite(const Matrix& x);

}  // namespace sampan
