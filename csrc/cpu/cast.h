#pragma once

#include "cpu/dtypes.h"

namespace sampan {

// Converts `count` adjacent elements on the calling thread.
using Conversion = void (*)(const void* source, void* target, int64_t count);

// Null for a pair of dtypes that has no loop. Every real dtype has one to and from float32.
Conversion find_conversion(DType from, DType to);

// Converts into `target`, which is contiguous and has as many elements.
void cast(const Array& source, const Array& target);

// A contiguous array of `dtype`, which may be `array` itself.
Array contiguous_as(const Array& array, DType dtype);

// Widens half precision, and returns anything else as it is. What is broadcast stays so.
Array as_float32(const Array& array);

// Runs a float32 kernel on copies of the operands that are in half precision.
void run_in_float32(const Call& call, void (*run)(const Call&));

}  // namespace sampan
