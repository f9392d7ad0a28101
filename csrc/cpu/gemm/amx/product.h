// The float32 matrix product on the tile unit (AMX) of recent Intel processors.
//
// The unit multiplies only bfloat16, which has a third of float32's digits, but does so sixteen
// times as fast. So each float is split exactly into three parts, and six of the nine products of
// parts are summed in float32. The other three together are below the rounding of one addition.
#pragma once

#include "cpu/gemm/gemm.h"

namespace sampan::amx {

#if defined(__AVX512F__)
inline constexpr bool kIsBuilt = true;
#else
inline constexpr bool kIsBuilt = false;
#endif

// The operands and the result go in squares of this side, which are two tiles by two.
inline constexpr int64_t kSide = 32;

// Whether the unit is in use, and is faster than vectors for a product of this size.
bool suits(int64_t rows, int64_t depth, int64_t columns);

// Squares whose sums are not finite are left to `fallback`.
using Multiply = void (*)(const Matrix& a, const Matrix& b, const Product& c);
void multiply(const Matrix& a, const Matrix& b, const Product& c, int64_t threads,
              Multiply fallback);

}  // namespace sampan::amx
