#pragma once

#include "runtime/kernel.h"

namespace sampan {

// Whether `scalar` gives the attribute "value" in the dtype of the output, as NumPy would.
bool can_fill(const Call& call);

// A number as an array with no axes.
Array scalar(double number, DType dtype);

}  // namespace sampan
