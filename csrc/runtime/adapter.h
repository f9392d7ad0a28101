#pragma once

#include "runtime/kernel.h"

namespace sampan {

// Has the last word in `find_kernel`, which passes it the kernel that it found, or null.
using Adapter = const Kernel* (*)(const std::string& op, const Call& call, const Kernel* found);

// A static instance gives its library an adapter when that loads.
struct SAMPAN_API AdapterRegistration {
  explicit AdapterRegistration(Adapter adapter);
};

}  // namespace sampan
