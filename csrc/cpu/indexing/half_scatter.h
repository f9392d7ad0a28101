// Adds to picked rows of half precision, without a float32 copy of the whole target.
#pragma once

#include <span>

#include "runtime/array.h"

namespace sampan {

// `values` is [outer, picks, length], and a pick's row of `out` is at an outer offset plus its own.
// All are multiples of `length`, and both arrays are contiguous. Each row's sum is taken in
// float32, in the order of the picks, and rounded once.
void add_half_rows(std::span<const int64_t> outer, std::span<const int64_t> picks, int64_t length,
                   const Array& values, const Array& out);

}  // namespace sampan
