#include "python/device.h"

#include <map>

namespace sampan {
namespace {

int process_device = kCpu;
// Finds the default device when one is first needed, since looking for a GPU starts its driver.
PyObject* device_chooser = nullptr;
thread_local bool is_choosing = false;
thread_local std::optional<Selection> thread_selection;

// The bytes of the tensors on a device. The GIL guards them.
struct Usage {
  int64_t live = 0, peak = 0;
};

Usage& usage_of(int device) {
  static auto* const usages = new std::map<int, Usage>;  // Tensors may outlive static objects.
  return (*usages)[device];
}

void set_process_device(int device) {
  process_device = device;
  Py_CLEAR(device_chooser);
}

void choose_default_device() {
  const auto chooser = py::reinterpret_borrow<py::object>(device_chooser);
  is_choosing = true;
  const auto chosen = py::reinterpret_steal<py::object>(PyObject_CallNoArgs(chooser.ptr()));
  is_choosing = false;
  if (!chosen) throw py::error_already_set();
  if (device_chooser) set_process_device(chosen.cast<int>());
}

void lend(Array& array, py::object owner, uintptr_t address, int device, int64_t bytes) {
  Usage* usage = &usage_of(device);
  usage->peak = std::max(usage->peak, usage->live += bytes);
  array.address = reinterpret_cast<void*>(address);
  array.device = device;
  array.storage = std::make_shared<Storage>(
      std::shared_ptr<void>(owner.release().ptr(), [usage, bytes](void* object) {
        const py::gil_scoped_acquire gil;
        usage->live -= bytes;
        Py_DECREF(static_cast<PyObject*>(object));
      }));
}

// Returns a tensor on memory that `owner` keeps alive. If `is_sole`, nothing else uses that memory.
TensorRef adopt(py::object owner, uintptr_t address, py::handle shape, py::handle strides,
                int dtype, int device, bool is_sole) {
  Array array = Array::describe(to_dims(shape), to_dtype(dtype));
  if (!strides.is_none()) array.strides = to_dims(strides);
  if (is_sole) {
    give_memory(array, std::move(owner), address, device);
  } else {
    lend(array, std::move(owner), address, device, 0);
  }
  return make_tensor(std::move(array));
}

// The highest device among the tensors of a sequence and of the sequences in it.
int highest_device(py::handle items, int depth) {
  int device = kCpu;
  for (py::handle item : items) {
    if (TensorRef::is_instance(item.ptr())) {
      device = std::max(device, TensorRef::unbox(item).array.device);
    } else if (depth > 0 && (PyList_Check(item.ptr()) || PyTuple_Check(item.ptr()))) {
      device = std::max(device, highest_device(item, depth - 1));
    }
  }
  return device;
}

}  // namespace

Selection current_selection() {
  if (thread_selection) return *thread_selection;
  if (device_chooser && !is_choosing) choose_default_device();
  return {process_device, false};
}

SelectionGuard::SelectionGuard(Selection selection)
    : previous_(std::exchange(thread_selection, selection)) {}

SelectionGuard::~SelectionGuard() { thread_selection = previous_; }

void give_memory(Array& array, py::object owner, uintptr_t address, int device) {
  lend(array, std::move(owner), address, device, array.numel() * item_size(array.dtype));
  array.storage->is_shared = false;
}

void bind_device(py::module_& module) {
  module.def("adopt", adopt);
  module.def("is_lent", [](const TensorRef& tensor) { return !!data_of(tensor).storage->lender; });
  module.def("device_usage",
             [](int device) { return std::pair(usage_of(device).live, usage_of(device).peak); });
  module.def("reset_device_peak",
             [](int device) { usage_of(device).peak = usage_of(device).live; });

  module.def("current_device", [] { return current_selection().device; });
  module.def("device_takes_all", [] { return thread_selection && thread_selection->takes_all; });
  // Where an op on these runs, and where a graph does, which takes the host's tensors along.
  module.def("device_of", [](py::handle items) {
    const int device = highest_device(items, 1);
    const bool is_taken = device == kCpu && thread_selection && thread_selection->takes_all;
    return is_taken ? thread_selection->device : device;
  });
  module.def("device_for", [](py::handle items) {
    const int device = highest_device(items, 1);
    return device == kCpu ? current_selection().device : device;
  });
  module.def("highest_device", [](py::handle items) { return highest_device(items, 1); });
  module.def("set_process_device", set_process_device);
  module.def("set_device_chooser",
             [](py::object chooser) { Py_XSETREF(device_chooser, chooser.release().ptr()); });
  module.def("swap_thread_device", [](py::object given) -> py::object {
    std::optional<Selection> selection;
    if (!given.is_none()) {
      const auto [device, takes_all] = given.cast<std::pair<int, bool>>();
      selection = {device, takes_all};
    }
    std::swap(selection, thread_selection);
    if (!selection) return py::none();
    return py::make_tuple(selection->device, selection->takes_all);
  });
}

}  // namespace sampan
