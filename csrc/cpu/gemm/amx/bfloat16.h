// The bfloat16 matrix product on the tile unit, which takes subnormal numbers for zero.
#pragma once

#include "cpu/gemm/amx/product.h"
#include "cpu/simd/half.h"

namespace sampan::amx {

// The rows of a left operand, or the columns of a right one.
struct Lines {
  const BFloat16* data;
  int64_t count, stride, depth_stride;
};

// Writes float32 sums to row-major memory.
void multiply(const Lines& a, const Lines& b, int64_t depth, float* sums);

}  // namespace sampan::amx
