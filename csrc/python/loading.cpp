#include "python/loading.h"

#include <pybind11/numpy.h>

#include <memory>

#include "data/slots.h"
#include "runtime/platform.h"

namespace py = pybind11;

namespace sampan {
namespace {

// Unlike Python's mmap it keeps no descriptor, so a program can hold any number of batches.
py::array map_shared(int descriptor, size_t bytes) {
  void* address = platform::map_shared(descriptor, bytes);
  if (!address) {
    PyErr_SetFromErrno(PyExc_OSError);
    throw py::error_already_set();
  }
  using Owner = std::shared_ptr<void>;
  const py::capsule owner(
      new Owner(address, [bytes](void* p) { platform::unmap_shared(p, bytes); }),
      [](void* p) { delete static_cast<Owner*>(p); });
  return py::array_t<uint8_t>(bytes, static_cast<uint8_t*>(address), owner);
}

template <class T>
py::array to_array(const std::vector<T>& values) {
  return py::array_t<T>(values.size(), values.data());
}

py::tuple parse_slot_text(const py::bytes& text, const py::list& formats) {
  std::vector<Slot> slots;
  for (py::handle format : formats) {
    auto& slot = slots.emplace_back();
    std::tie(slot.is_float, slot.width) = format.cast<std::pair<bool, int64_t>>();
  }
  const std::string_view view = text;
  SlotOutcome outcome;
  {
    const py::gil_scoped_release released;
    outcome = parse_slots(view, slots);
  }
  py::list columns;
  for (const Slot& slot : slots) {
    columns.append(py::make_tuple(slot.is_float ? to_array(slot.floats) : to_array(slot.ids),
                                  to_array(slot.offsets)));
  }
  return py::make_tuple(columns, outcome.lines, outcome.slot, py::bytes(outcome.problem));
}

}  // namespace

void bind_loading(py::module_& module) {
  module.def("map_shared", map_shared);
  module.def("parse_slots", parse_slot_text);
}

}  // namespace sampan
