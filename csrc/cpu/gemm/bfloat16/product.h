// The bfloat16 matrix product on the processor's own units: AMX, AVX512-BF16 or Arm's BFMMLA. All
// of them take subnormal numbers for zero.
#pragma once

#include "cpu/simd/half.h"

#if defined(__AVX512F__) || defined(__aarch64__)
#define SAMPAN_BFLOAT16_UNITS
#endif

namespace sampan::bfloat16 {

#if defined(SAMPAN_BFLOAT16_UNITS)
inline constexpr bool kIsBuilt = true;
#else
inline constexpr bool kIsBuilt = false;
#endif

// The rows of a left operand, or the columns of a right one.
struct Lines {
  const BFloat16* data;
  int64_t count, stride, depth_stride;
};

// Whether the processor has such a unit, and a product of this size repays packing for it.
bool suits(int64_t rows, int64_t depth, int64_t columns);

// Writes float32 sums to row-major memory.
void multiply(const Lines& a, const Lines& b, int64_t depth, float* sums);

}  // namespace sampan::bfloat16
