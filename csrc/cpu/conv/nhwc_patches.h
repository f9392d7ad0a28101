#pragma once

#include "cpu/conv/correlation.h"
#include "cpu/gemm/gemm.h"

namespace sampan::patches {

// For one group, and a result that has its channels last. So has `x`, unless its rows are dense.
void correlate_last(const Correlation& problem, const Matrix& filters, const Product& result);

}  // namespace sampan::patches
