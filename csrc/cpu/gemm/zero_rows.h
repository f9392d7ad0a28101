// Leaves rows of zeros out of a product. A gradient has one for each token that is padding, has no
// label, or is dropped by pooling.
#pragma once

#include "cpu/gemm/matrix.h"

namespace sampan {

// Writes the row-major product, with infinities and NaN where `gemm` would give them.
void gemm_skipping_zero_rows(const Matrix& a, const Matrix& b, float* out);

}  // namespace sampan
