// The choice of a device, and memory on devices other than the host, which a backend allocates.
#pragma once

#include <optional>

#include "python/tensor.h"

namespace sampan {

// Where new tensors go, and whether ops on the host's tensors go there too.
struct Selection {
  int device;
  bool takes_all;
};

Selection current_selection();

// Overrides this thread's selection while it lives.
class SelectionGuard {
 public:
  explicit SelectionGuard(Selection selection);
  SelectionGuard(const SelectionGuard&) = delete;
  ~SelectionGuard();

 private:
  std::optional<Selection> previous_;
};

// Gives `array` the memory at `address`, which `owner` keeps alive and nothing else uses.
void give_memory(Array& array, py::object owner, uintptr_t address, int device);

void bind_device(py::module_& module);

}  // namespace sampan
