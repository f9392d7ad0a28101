// For kernels that run the elementwise op that their attribute "op_name" gives.
#pragma once

#include "cpu/elementwise/map.h"

namespace sampan {

// Null if the op has no loop.
inline MapLoop find_named_loop(const Call& call) {
  const Kernel* kernel = find_kernel(std::string(call.attributes.text("op_name")));
  return kernel ? kernel->map_loop : nullptr;
}

// The call has one tensor more than the op takes.
inline bool has_named_loop(const Call& call) {
  return all_float32(call) && call.inputs.size() <= kMaxMapInputs + 1 && find_named_loop(call);
}

}  // namespace sampan
