// Computes a product a slice of the shared axis at a time, and completes its result.
#pragma once

#include "cpu/gemm/gemm.h"
#include "runtime/dims.h"

namespace sampan {

// The size of the fewest equal pieces of `total` that are at most `limit`, a multiple of `unit`.
inline int64_t piece_size(int64_t total, int64_t limit, int64_t unit = 1) {
  return total <= limit ? total : round_up(ceil_div(total, ceil_div(total, limit)), unit);
}

// Where the product over [start, start + size) of the `depth` of the shared axis goes.
inline Product for_slice(const Product& c, int64_t start, int64_t size, int64_t depth) {
  Product partial = start ? c.accumulating() : c;
  if (start + size < depth) partial.epilogue = nullptr;
  return partial;
}

// Calls `step(start, depth, c)` for each slice of the shared axis, with `c` set to add it in.
template <class Step>
void for_each_slice(int64_t depth, int64_t limit, const Product& c, const Step& step) {
  const int64_t size = piece_size(depth, limit);
  for (int64_t start = 0; start < depth; start += size) {
    step(start, std::min(size, depth - start), for_slice(c, start, size, depth));
  }
}

// Writes a vector of sums to the start of `c`, with as much of the epilogue as fits the registers.
[[gnu::always_inline]] inline void write_sums(Vec value, const Product& c, auto lanes) {
  Vec sums[] = {value};
  if (const float* addend = c.addend.data) {
    sums[0] += c.addend.column_stride ? load(addend, lanes) : splat(*addend);
  }
  if (c.epilogue) c.epilogue->apply_to_sums(sums);
  store(c.data, sums[0], lanes);
}

// Applies an epilogue that did not fit the registers.
inline void finish(const Product& c, int64_t rows, int64_t columns) {
  if (c.epilogue && !c.epilogue->fits_registers())
    c.epilogue->apply(c.data, rows, c.row_stride, columns);
}

}  // namespace sampan
