// The float32 matrix product. Its operands may have any strides, and none may be empty.
#pragma once

#include "cpu/gemm/epilogue.h"
#include "cpu/gemm/matrix.h"
#include "runtime/allocator.h"
#include "runtime/parallel.h"

namespace sampan {

// Multiply-adds that a thread needs to repay the hand-over: a few microseconds' worth.
inline constexpr int64_t kProductGrain = 1 << 17;

// What a product is added to. Its strides are a Matrix's; `column_stride` is 0 or 1.
struct Addend {
  const float* data = nullptr;
  int64_t row_stride = 0, column_stride = 1;

  Addend from(int64_t top, int64_t left) const {
    return {data ? data + top * row_stride + left * column_stride : nullptr, row_stride,
            column_stride};
  }
};

// Row-major memory that receives `epilogue(a * b + addend)`.
struct Product {
  float* data;
  int64_t row_stride;
  Addend addend = {};
  const Epilogue* epilogue = nullptr;

  Product from(int64_t top, int64_t left) const {
    return {data + top * row_stride + left, row_stride, addend.from(top, left), epilogue};
  }
  // The same memory, with its present contents as the addend.
  Product accumulating() const { return {data, row_stride, {data, row_stride}, epilogue}; }
};

void gemm(const Matrix& a, const Matrix& b, const Product& c);

// These two stay on the calling thread.
void gemm_serial(const Matrix& a, const Matrix& b, const Product& c);
void gemm_serial(const GatheredMatrix& a, const Matrix& b, const Product& c);

// The right operand of several products on one thread. It is packed once, if `rows_to_come` rows
// of left operands repay that.
class PackedOperand {
 public:
  PackedOperand(const Matrix& b, int64_t rows_to_come);

  // Multiplies `a`, which is in the cache, by a block of `a.columns` rows. `left` is a multiple
  // of 64.
  void multiply(const Matrix& a, int64_t top, int64_t left, int64_t columns,
                const Product& c) const;

 private:
  Matrix b_;
  bool is_packed_;
  Scratch<> panels_;
};

struct GemmOperands {
  Matrix a, b;
  Product c;
};

// Runs the products `operands(0)` to `operands(count - 1)`, which are of one size.
template <class Operands>
void gemm_batch(int64_t count, const Operands& operands) {
  const GemmOperands first = operands(0);
  const int64_t work = first.a.rows * first.a.columns * first.b.columns, threads = thread_count();
  // Whole products go to each thread, and the remainder are split if they are worth it.
  const int64_t whole = work < 2 * kProductGrain ? count : count - count % threads;
  if (whole > 0) {
    parallel_for(whole, kProductGrain / (work + 1024), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto [a, b, c] = operands(i);
        gemm_serial(a, b, c);
      }
    });
  }
  for (int64_t i = whole; i < count; ++i) {
    const auto [a, b, c] = operands(i);
    gemm(a, b, c);
  }
}

}  // namespace sampan
