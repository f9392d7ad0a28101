// Memory on GPUs, which Python's array library allocates, and the choice of a device.
#pragma once

#include "python/tensor.h"

namespace sampan {

// Whether the CPU's kernels must leave alone a call, with or without inputs, on host tensors.
bool is_sent_to_device(bool has_inputs);

void bind_device(py::module_& module);

}  // namespace sampan
