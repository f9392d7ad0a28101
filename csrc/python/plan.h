#pragma once

#include <pybind11/pybind11.h>

namespace sampan {

void bind_plan(pybind11::module_& module);

}  // namespace sampan
