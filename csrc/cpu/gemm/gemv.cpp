#include "cpu/gemm/gemv.h"

#include "cpu/gemm/gemv_loops.h"
#include "cpu/gemm/slices.h"

namespace sampan {
namespace {

// Reads `b` as a few long streams. A step takes one row from each.
void multiply_streamed(const Matrix& a, const Matrix& b, const Product& c) {
  const int64_t steps = ceil_div(b.rows, kGroup);
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t streams = ceil_div(b.rows - step, steps);
    gemm_serial(
        {a.data + a.column_offset(step), a.rows, streams, a.row_stride, a.column_offset(steps)},
        {b.row(step), streams, b.columns, steps * b.row_stride}, step ? c.accumulating() : c);
  }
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

void multiply_by_streams(const Matrix& a, const Matrix& b, const Product& c, int64_t threads) {
  // Threads take slices of whole rows. Their number is fixed, so that the result's bits are.
  constexpr int64_t kSlices = 4;
  const int64_t stride = round_up(b.columns, 16), size = a.rows * stride;
  const int64_t width = round_up(ceil_div(b.columns, ceil_div(threads, kSlices)), 64);
  const Scratch<> partial(kSlices * size);
  const int64_t across = ceil_div(b.columns, width);
  parallel_pieces(kSlices * across, threads, [&](int64_t piece, int64_t) {
    const int64_t slice = piece / across, left = piece % across * width;
    const int64_t top = b.rows * slice / kSlices, depth = b.rows * (slice + 1) / kSlices - top;
    multiply_streamed(a.block(0, top, a.rows, depth), b.clipped(top, left, depth, width),
                      {&partial[slice * size + left], stride});
  });
  for (int64_t i = 0; i < a.rows; ++i) {
    for_each_vector(b.columns, [&](int64_t j, auto lanes) {
      Vec sum{};
      for (int64_t slice = 0; slice < kSlices; ++slice)
        sum += load(&partial[slice * size + i * stride + j], lanes);
      write_sums(sum, c.from(i, j), lanes);
    });
  }
  finish(c, a.rows, b.columns);
}

}  // namespace sampan
