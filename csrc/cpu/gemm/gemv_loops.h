// The inner loops of thin products. The large operand may be of any type that loads as a Vec.
#pragma once

#include "cpu/gemm/matrix.h"
#include "cpu/simd/half.h"

namespace sampan {

// Rows that are read side by side: enough to hide latency, and few enough for the prefetcher.
// They lie far apart where they can, since memory delivers long streams much faster than short
// ones.
inline constexpr int kGroup = 8;

// Calls `emit(i, j, dot)` for the dot product of each row of `many` with each row of `few`.
// Both are contiguous along their rows.
template <int kCount = kGroup, class Many, class Emit>
void dot_rows(const Many many, const Matrix few, const Emit& emit) {
  const int64_t steps = (many.rows + kCount - 1) / kCount;
  for (int64_t top = 0; top < steps; ++top) {
    decltype(many.data) rows[kCount];
    for (int i = 0; i < kCount; ++i) rows[i] = many.row(std::min(top + i * steps, many.rows - 1));
    for (int64_t j = 0; j < few.rows; ++j) {
      Vec sums[kCount] = {};
      for_each_vector(many.columns, [&](int64_t k, auto lanes) __attribute__((always_inline)) {
        const Vec factor = load(few.row(j) + k, lanes);
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) sums[i] += load(rows[i] + k, lanes) * factor;
      });
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) {
        if (top + i * steps < many.rows) emit(top + i * steps, j, sum_lanes(sums[i]));
      }
    }
  }
}

// Adds to `sums` the rows of `b` from `top`, each times its element of `a`.
template <int kCount, class Right>
void add_rows(const Matrix a, const Right b, int64_t top, float* sums) {
  Vec factors[kCount];
  for (int i = 0; i < kCount; ++i) factors[i] = splat(a.data[a.column_offset(top + i)]);
  for_each_vector(b.columns, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
    Vec sum = {};
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) sum += factors[i] * load(b.row(top + i) + j, lanes);
    store(sums + j, sum + load(sums + j, lanes), lanes);
  });
}

}  // namespace sampan
