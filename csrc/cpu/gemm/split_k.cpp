#include "cpu/gemm/split_k.h"

#include "cpu/gemm/cells.h"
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

bool suits_split_k(const Matrix& a, const Matrix& b) {
  // A smaller `b` stays in the cache. Longer rows are streams by themselves, even when cut.
  const bool is_large = b.rows >= 256 && b.rows * b.columns > 128 << 10;
  if (!is_large || b.column_stride != 1 || b.columns <= 4 * kTileColumns || b.columns > 4096)
    return false;
  return a.rows <= kFewRows ||
         (!b.memo && a.column_stride == 1 && a.rows <= std::min<int64_t>(b.rows / 4, 128));
}

void multiply_split_k(const Matrix& a, const Matrix& b, const Product& c, int64_t threads) {
  const int64_t m = a.rows, n = b.columns, slices = m <= kFewRows ? 4 : 2, stride = round_up(n, 16);
  const Scratch<> partial((slices - 1) * m * stride);
  const auto product_of = [&](int64_t slice) {
    return slice ? Product{&partial[(slice - 1) * m * stride], stride}
                 : Product{c.data, c.row_stride, c.addend};
  };
  for_each_cell(m, n, slices, threads,
                [&](int64_t top, int64_t left, int64_t height, int64_t width, int64_t slice) {
                  const int64_t start = b.rows * slice / slices,
                                depth = b.rows * (slice + 1) / slices - start;
                  const Matrix rows = a.block(top, start, height, depth),
                               block = b.block(start, left, depth, width);
                  const Product part = product_of(slice).from(top, left);
                  m <= kFewRows ? multiply_streamed(rows, block, part)
                                : gemm_serial(rows, block, part);
                });
  parallel_shares(m, kMemoryGrain / n, [&](int64_t begin, int64_t end) {
    const Product total = c.accumulating();
    for (int64_t i = begin; i < end; ++i) {
      for_each_vector(n, [&](int64_t j, auto lanes) {
        Vec sum{};
        for (int64_t slice = 1; slice < slices; ++slice)
          sum += load(product_of(slice).from(i, j).data, lanes);
        write_sums(sum, total.from(i, j), lanes);
      });
    }
    finish(total.from(begin, 0), end - begin, n);
  });
}

}  // namespace sampan
