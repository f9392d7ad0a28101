#pragma once

#include <pybind11/pybind11.h>

namespace sampan {

// Lets arrays of one element convert to numbers, as they did before NumPy 2.4, and tensors of one
// element index arrays as any other tensor does.
void bind_one_element(pybind11::module_& module);

}  // namespace sampan
