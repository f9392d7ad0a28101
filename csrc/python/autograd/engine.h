#pragma once

#include "python/boxed.h"

namespace sampan {

void bind_walk(py::module_& module);

}  // namespace sampan
