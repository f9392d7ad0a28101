#pragma once

#include "python/boxed.h"

namespace sampan {

void bind_dlpack(py::module_& module);

}  // namespace sampan
