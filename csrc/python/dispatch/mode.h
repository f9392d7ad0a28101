// Modes, which intercept calls. sampan.core.dispatch.modes describes their interface.
#pragma once

#include "python/boxed.h"

namespace sampan {

// This thread's mode, or null if it computes at once. The reference is borrowed.
PyObject* current_mode();

// What this thread's mode puts in the place of `tensor`, or null if the tensor acts for itself.
py::object proxy_of(py::handle tensor);

void bind_mode(py::module_& module);

}  // namespace sampan
