#pragma once

#include <pybind11/pybind11.h>

namespace sampan {

// What data loaders need: shared memory, and the parser of slot files.
void bind_loading(pybind11::module_& module);

}  // namespace sampan
