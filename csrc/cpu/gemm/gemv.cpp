#include "cpu/gemm/gemv.h"

#include "cpu/gemm/gemv_loops.h"
#include "cpu/gemm/slices.h"

namespace sampan {

void multiply_by_dots(const Matrix& a, const Matrix& b, const Product& c) {
  // Slices bound the rounding error, and keep the rows that are reused in the cache. A product with
  // one vector reuses none of the matrix, and memory delivers longer runs faster.
  const int64_t longest = std::min(a.rows, b.columns) == 1 ? 512 * kLanes : 2048;
  for_each_slice(b.rows, longest, c, [&](int64_t start, int64_t depth, const Product& part) {
    const Matrix rows = a.block(0, start, a.rows, depth);
    const Matrix columns = b.block(start, 0, depth, b.columns).transposed();
    const bool is_wide = b.columns > a.rows;
    const auto emit = [&](int64_t i, int64_t j, float dot) {
      const Product element = is_wide ? part.from(j, i) : part.from(i, j);
      *element.data = element.addend.data ? dot + *element.addend.data : dot;
    };
    if (a.rows * b.columns == 1) return dot_rows<1>(rows, columns, emit);
    dot_rows(is_wide ? columns : rows, is_wide ? rows : columns, emit);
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
