#include "python/device.h"

#include <optional>

namespace sampan {
namespace {

// Where new tensors go, and whether ops on the host's tensors go there too.
using Selection = std::pair<int, bool>;

int process_device = kCpu;
thread_local std::optional<Selection> thread_choice;

Selection current() { return thread_choice.value_or(Selection{process_device, false}); }

// Returns a tensor on memory that `owner` keeps alive. If `is_sole`, nothing else uses that memory.
TensorRef adopt(py::object owner, uintptr_t address, py::handle shape, py::handle strides,
                int dtype, int device, bool is_sole) {
  Array array = Array::describe(to_dims(shape), to_dtype(dtype));
  if (!strides.is_none()) array.strides = to_dims(strides);
  array.address = reinterpret_cast<void*>(address);
  array.device = device;
  array.storage =
      std::make_shared<Storage>(std::shared_ptr<void>(owner.release().ptr(), [](void* object) {
        const py::gil_scoped_acquire gil;
        Py_DECREF(static_cast<PyObject*>(object));
      }));
  array.storage->is_shared = !is_sole;
  return make_tensor(std::move(array));
}

}  // namespace

bool is_sent_to_device(bool has_inputs) {
  const auto [device, takes_all] = current();
  return device != kCpu && (takes_all || !has_inputs);
}

void bind_device(py::module_& module) {
  module.def("adopt", adopt);
  module.def("is_lent", [](const TensorRef& tensor) { return !!data_of(tensor).storage->lender; });
  module.def("current_device", [] { return current().first; });
  module.def("device_takes_all", [] { return current().second; });
  module.def("set_process_device", [](int device) { process_device = device; });
  module.def("swap_thread_device", [](py::object given) -> py::object {
    const std::optional<Selection> previous = std::exchange(
        thread_choice, given.is_none() ? std::nullopt : std::optional(given.cast<Selection>()));
    return previous ? py::cast(*previous) : py::none();
  });
}

}  // namespace sampan
