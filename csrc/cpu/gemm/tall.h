// Products of a tall batch with a small weight, which would leave tiles or threads mostly idle.
#pragma once

#include "cpu/gemm/gemm.h"

namespace sampan {

// Returns false, having done nothing, for any other product.
bool multiply_tall(const Matrix& a, const Matrix& b, const Product& c, int64_t threads);

}  // namespace sampan
