// Products of a few float32 rows with a matrix in half precision, which is read where it lies. The
// rows share each vector that is widened.
#pragma once

#include "cpu/gemm/gemv_loops.h"
#include "runtime/dims.h"

namespace sampan {

// Rows that are contiguous.
template <class T>
struct Rows {
  const T* data;
  int64_t rows, columns, row_stride;

  const T* row(int64_t i) const { return data + i * row_stride; }
};

// The most rows whose sums stay in registers together.
inline constexpr int kTallest = 4;

// Calls `body.operator()<height>(top)` for bands of `rows`, of which none is one row unless all is.
inline void for_each_band(int64_t rows, const auto& body) {
  const int64_t bands = ceil_div(rows, kTallest);
  for (int64_t band = 0, top = 0; band < bands; ++band) {
    const int64_t height = (rows - top) / (bands - band);
    if (height == 1) body.template operator()<1>(top);
    if (height == 2) body.template operator()<2>(top);
    if (height == 3) body.template operator()<3>(top);
    if (height == 4) body.template operator()<4>(top);
    top += height;
  }
}

// Adds to `kRows` rows of sums the rows of `b`, each times its column of `a`.
template <int kRows, class T>
void add_scaled_rows(const Matrix a, const Rows<T> b, float* sums, int64_t sums_stride) {
  constexpr int kVectors = kRows > 2 ? 2 : 4;
  float factors[kGroup][kRows];
  for (int64_t k = 0; k < b.rows; ++k) {
    for (int i = 0; i < kRows; ++i) factors[k][i] = a.row(i)[a.column_offset(k)];
  }
  const auto add = [&]<int kCount>(int64_t j, auto lanes) __attribute__((always_inline)) {
    Vec tile[kRows * kCount] = {};
    for (int64_t k = 0; k < b.rows; ++k) {
#pragma GCC unroll 4
      for (int v = 0; v < kCount; ++v) {
        const Vec wide = load(b.row(k) + j + v * kLanes, lanes);
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i) tile[i * kCount + v] += factors[k][i] * wide;
      }
    }
#pragma GCC unroll 8
    for (int s = 0; s < kRows * kCount; ++s) {
      float* const target = sums + s / kCount * sums_stride + j + s % kCount * kLanes;
      store(target, load(target, lanes) + tile[s], lanes);
    }
  };
  int64_t j = 0;
  for (; j + kVectors * kLanes <= b.columns; j += kVectors * kLanes) {
    add.template operator()<kVectors>(j, std::integral_constant<int, kLanes>{});
  }
  for (; j < b.columns; j += kLanes) {
    add.template operator()<1>(j, std::min<int64_t>(kLanes, b.columns - j));
  }
}

// Adds to `sums[i][j]` the dot product of the row `i` of `a` with the row `j` of `b`, for the `j`
// that are `first` plus a multiple of `spacing`. There are at most kGroup of them.
template <int kRows, class T>
void add_dots(const Matrix a, const Rows<T> b, int64_t first, int64_t spacing, float* sums,
              int64_t sums_stride) {
  constexpr int kColumns = kGroup / std::bit_ceil(unsigned{kRows});
  for (; first < b.rows; first += kColumns * spacing) {
    const T* columns[kColumns];
    for (int j = 0; j < kColumns; ++j)
      columns[j] = b.row(std::min(first + j * spacing, b.rows - 1));
    Vec tile[kRows * kColumns] = {};
    for_each_vector(b.columns, [&](int64_t k, auto lanes) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (int j = 0; j < kColumns; ++j) {
        const Vec wide = load(columns[j] + k, lanes);
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i) tile[i * kColumns + j] += load(a.row(i) + k, lanes) * wide;
      }
    });
#pragma GCC unroll 8
    for (int s = 0; s < kRows * kColumns; ++s) {
      const int64_t j = first + s % kColumns * spacing;
      if (j < b.rows) sums[s / kColumns * sums_stride + j] += sum_lanes(tile[s]);
    }
  }
}

}  // namespace sampan
