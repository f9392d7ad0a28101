// Products whose result is too thin to fill a tile. They stay on the calling thread.
#pragma once

#include "cpu/gemm/gemm.h"

namespace sampan {

// Puts vectors along the shared axis. `a` is row-major, and `b` column-major.
void multiply_by_dots(const Matrix& a, const Matrix& b, const Product& c);

// Adds up multiples of the rows of a row-major `b`, in the order of its memory. `a` is one row.
void multiply_by_rows(const Matrix& a, const Matrix& b, const Product& c);

}  // namespace sampan
