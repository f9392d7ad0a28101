// Products of a few rows and a large row-major weight, which threads split along the shared axis.
// Each then reads memory in one piece, and the piece that it wrote in the optimizer's step.
#pragma once

#include "cpu/gemm/gemm.h"

namespace sampan {

bool suits_split_k(const Matrix& a, const Matrix& b);

// The slices do not depend on `threads`, so neither do the result's bits.
void multiply_split_k(const Matrix& a, const Matrix& b, const Product& c, int64_t threads);

}  // namespace sampan
