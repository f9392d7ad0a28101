#include "cpu/gemm/gemv.h"

#include "cpu/gemm/slices.h"
#include "cpu/simd/simd.h"

namespace sampan {
namespace {

// Rows that are read side by side: enough to hide latency, and few enough for the prefetcher.
constexpr int kGroup = 8;

// Calls `emit(i, j, dot)` for the dot product of each row of `many` with each row of `few`.
// Both are contiguous along their rows.
template <class Emit>
void dot_rows(const Matrix many, const Matrix few, const Emit& emit) {
  for (int64_t top = 0; top < many.rows; top += kGroup) {
    const float* rows[kGroup];
    for (int i = 0; i < kGroup; ++i) rows[i] = many.row(std::min(top + i, many.rows - 1));
    for (int64_t j = 0; j < few.rows; ++j) {
      Vec sums[kGroup] = {};
      for_each_vector(many.columns, [&](int64_t k, auto lanes) __attribute__((always_inline)) {
        const Vec factor = load(few.row(j) + k, lanes);
#pragma GCC unroll 8
        for (int i = 0; i < kGroup; ++i) sums[i] += load(rows[i] + k, lanes) * factor;
      });
#pragma GCC unroll 8
      for (int i = 0; i < kGroup; ++i) {
        if (top + i < many.rows) emit(top + i, j, sum_lanes(sums[i]));
      }
    }
  }
}

// Adds to `sums` the rows of `b` from `top`, each times its element of `a`.
template <int kCount>
void add_rows(const Matrix a, const Matrix b, int64_t top, float* sums) {
  Vec factors[kCount];
  for (int i = 0; i < kCount; ++i) factors[i] = splat(a.data[a.column_offset(top + i)]);
  for_each_vector(b.columns, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
    Vec sum = {};
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) sum += factors[i] * load(b.row(top + i) + j, lanes);
    store(sums + j, sum + load(sums + j, lanes), lanes);
  });
}

}  // namespace

void multiply_by_dots(const Matrix& a, const Matrix& b, const Product& c) {
  // Slices bound the rounding error, and keep the rows that are reused in the cache. A product with
  // one vector reuses none of the matrix, and memory delivers longer runs faster.
  const int64_t longest = std::min(a.rows, b.columns) == 1 ? 512 * kLanes : 2048;
  for_each_slice(b.rows, longest, c, [&](int64_t start, int64_t depth, const Product& part) {
    const Matrix rows = a.block(0, start, a.rows, depth);
    const Matrix columns = b.block(start, 0, depth, b.columns).transposed();
    const bool is_wide = b.columns > a.rows;
    dot_rows(is_wide ? columns : rows, is_wide ? rows : columns, [&](auto i, auto j, float dot) {
      const Product element = is_wide ? part.from(j, i) : part.from(i, j);
      *element.data = element.addend.data ? dot + *element.addend.data : dot;
    });
  });
  if (c.epilogue) c.epilogue->apply(c.data, a.rows, c.row_stride, b.columns);
}

void multiply_by_rows(const Matrix& a, const Matrix& b, const Product& c) {
  const auto [addend, _, stride] = c.addend;
  if (!addend || stride == 0) {
    std::fill_n(c.data, b.columns, addend ? *addend : 0.0f);
  } else if (addend != c.data) {
    std::copy_n(addend, b.columns, c.data);
  }
  int64_t top = 0;
  for (; top + kGroup <= b.rows; top += kGroup) add_rows<kGroup>(a, b, top, c.data);
  for (; top < b.rows; ++top) add_rows<1>(a, b, top, c.data);
  if (c.epilogue) c.epilogue->apply(c.data, b.columns);
}

}  // namespace sampan
