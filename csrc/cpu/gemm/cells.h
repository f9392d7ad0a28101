// Divides a matrix product's result among threads.
#pragma once

#include <numeric>

#include "cpu/gemm/microkernel.h"

namespace sampan {

// Up to this many rows, each element of `b` is used too few times to repay packing it.
inline constexpr int64_t kFewRows = 6;

// Reading and packing an operand costs about as much as multiplying this many more rows by it.
inline constexpr int64_t kOverhead = 8;

inline int64_t product_tasks(const Matrix& a, int64_t columns) {
  return task_count((a.rows + kOverhead) * (columns + kOverhead) * a.columns, kProductGrain);
}

// Cuts a result into the grid whose largest cell costs least, and calls
// `step(top, left, height, width, layer)` for the cells of each layer in parallel.
void for_each_cell(int64_t m, int64_t n, int64_t layers, int64_t threads, const auto& step) {
  const int64_t tasks = threads / std::gcd(threads, layers);
  // The ops before and after a product divide its rows among the threads. So a cell of whole rows
  // finds `a` in its own core's cache and leaves the result there, which is worth some packing.
  const auto cost = [n](int64_t h, int64_t w) {
    return (h + kOverhead) * (w + (w < n ? 4 : 1) * kOverhead);
  };
  int64_t height = m, width = n;
  for (int64_t down = 1; down <= tasks; ++down) {
    const int64_t h = ceil_div(m, down);
    const int64_t w = std::min(n, round_up(ceil_div(n, tasks / down), kTileColumns));
    if (cost(h, w) < cost(height, width)) height = h, width = w;
  }
  const int64_t across = ceil_div(n, width), cells = ceil_div(m, height) * across;
  parallel_pieces(layers * cells, threads, [&](int64_t piece, int64_t) {
    const int64_t top = piece % cells / across * height, left = piece % across * width;
    step(top, left, std::min(height, m - top), std::min(width, n - left), piece / cells);
  });
}

}  // namespace sampan
