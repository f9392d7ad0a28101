// Fetches an operand into the cache while another is multiplied.
#pragma once

#include "cpu/gemm/matrix.h"
#include "runtime/allocator.h"
#include "runtime/dims.h"

namespace sampan {

// Walks over a matrix's cache lines, a few at each turn. The processor's own prefetcher does badly
// on a block of a larger matrix, whose runs are short.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(const Matrix& matrix, int64_t turns) {
    const Matrix runs = matrix.column_stride == 1 ? matrix : matrix.transposed();
    if (runs.column_stride != 1 || runs.columns < 1) return;
    run_ = runs.data, runs_ = runs.rows, length_ = runs.columns, stride_ = runs.row_stride;
    lines_per_turn_ = std::min(ceil_div(runs_ * ceil_div(length_, kLine), turns), kMostLines);
  }

  [[gnu::always_inline]] void take_turn() {
    for (int64_t line = 0; runs_ > 0 && line < lines_per_turn_; ++line) {
      __builtin_prefetch(run_ + offset_, 0, 2);
      if ((offset_ += kLine) >= length_) offset_ = 0, run_ += stride_, --runs_;
    }
  }

 private:
  static constexpr int64_t kLine = kAlignment / sizeof(float);
  // More would wait for the cache's few miss buffers, and hold up the arithmetic.
  static constexpr int64_t kMostLines = 16;

  const float* run_ = nullptr;
  int64_t runs_ = 0, length_ = 0, stride_ = 0, offset_ = 0, lines_per_turn_ = 0;
};

}  // namespace sampan
