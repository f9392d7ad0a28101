#include "python/dispatch/launches.h"

#include <cstring>

#include "python/device.h"

namespace sampan {
namespace {

constexpr size_t kMostLayouts = 32;
// No kernel or library asks for more of an operand.
constexpr uintptr_t kWidestAccess = 16;

// Whether two of the arrays may have elements in common.
bool may_overlap(std::span<const Array> arrays) {
  std::vector<const Storage*> storages;
  for (const Array& array : arrays) {
    if (!array || array.device == kCpu) continue;
    if (array.storage->is_shared) return true;
    storages.push_back(array.storage.get());
  }
  std::ranges::sort(storages);
  return std::ranges::adjacent_find(storages) != storages.end();
}

const std::vector<int64_t>& layout_of(std::span<const Array> inputs, bool mutates) {
  thread_local std::vector<int64_t> words;
  const auto [device, takes_all] = current_selection();
  words.assign({device, takes_all, mutates && may_overlap(inputs)});
  for (const Array& input : inputs) {
    if (!input) continue;
    const bool is_resident = input.device != kCpu && input.storage->lender;
    words.push_back(is_resident ? reinterpret_cast<uintptr_t>(input.address) % kWidestAccess
                                : kWidestAccess);
    words.insert(words.end(), input.strides.begin(), input.strides.end());
  }
  return words;
}

std::vector<Array> arrays_in(py::handle tensors) {
  std::vector<Array> arrays;
  for (py::handle each : tensors) {
    arrays.push_back(data_of(TensorRef(py::reinterpret_borrow<py::object>(each))));
  }
  return arrays;
}

// Equal for tensors that lie at the same addresses, with the same strides.
py::bytes placement(py::handle tensors) {
  std::vector<int64_t> words;
  for (const Array& array : arrays_in(tensors)) {
    words.push_back(reinterpret_cast<intptr_t>(array.address));
    words.insert(words.end(), array.strides.begin(), array.strides.end());
  }
  return py::bytes(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t));
}

py::object checked_result(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

uintptr_t address_of(py::handle owner) {
  static const py::handle ptr = PyUnicode_InternFromString("ptr");
  return checked_result(PyObject_GetAttr(owner.ptr(), ptr.ptr())).cast<uintptr_t>();
}

}  // namespace

Launches::Launches(int device, py::object allocate, py::handle providers, size_t scratch_bytes,
                   std::string frame, py::handle frame_holes, py::handle calls, py::object kept)
    : device_(device),
      allocate_(std::move(allocate)),
      kept_(std::move(kept)),
      scratch_bytes_(scratch_bytes),
      frame_(std::move(frame)),
      frame_holes_(to_holes(frame_holes)) {
  for (py::handle each : providers) providers_.push_back(py::reinterpret_borrow<py::object>(each));
  for (const Hole& hole : frame_holes_) {
    if (hole.position + (hole.size ? hole.size : sizeof(uintptr_t)) > frame_.size()) {
      throw py::value_error("Launches: a hole lies outside the frame.");
    }
  }
  for (py::handle call : calls) {
    const auto [function, arguments, holes] =
        call.cast<std::tuple<py::object, py::tuple, py::object>>();
    steps_.push_back({function, arguments, to_holes(holes)});
  }
}

std::vector<Launches::Hole> Launches::to_holes(py::handle holes) {
  std::vector<Hole> found;
  for (py::handle hole : holes) {
    const auto [position, buffer, offset, size] =
        hole.cast<std::tuple<size_t, size_t, int64_t, size_t>>();
    found.push_back({position, buffer, offset, size});
  }
  return found;
}

void Launches::run(std::span<const Array> inputs, std::span<Array> outputs) const {
  const size_t scratch_at = inputs.size() + outputs.size(), frame_at = scratch_at + 1;
  std::vector<uintptr_t> buffers(frame_at + 1 + providers_.size());
  const auto allocate = [&](size_t bytes, size_t at) {
    py::object owner = checked_result(PyObject_CallOneArg(allocate_.ptr(), py::int_(bytes).ptr()));
    buffers[at] = address_of(owner);
    return owner;
  };

  // These come first, as one may choose the device that the allocator then serves.
  for (size_t i = 0; i < providers_.size(); ++i) {
    const py::object given = checked_result(PyObject_CallNoArgs(providers_[i].ptr()));
    if (!given.is_none()) buffers[frame_at + 1 + i] = address_of(given);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    buffers[i] = reinterpret_cast<uintptr_t>(inputs[i].address);
  }
  for (size_t i = 0, at = inputs.size(); i < outputs.size(); ++i, ++at) {
    py::object owner = allocate(outputs[i].numel() * item_size(outputs[i].dtype), at);
    give_memory(outputs[i], std::move(owner), buffers[at], device_);
  }
  // It goes back before the device has finished, which the order of the stream makes safe.
  const py::object scratch = scratch_bytes_ ? allocate(scratch_bytes_, scratch_at) : py::object();

  std::vector<char> frame(frame_.begin(), frame_.end());
  buffers[frame_at] = reinterpret_cast<uintptr_t>(frame.data());
  for (const auto& [position, buffer, offset, size] : frame_holes_) {
    const uintptr_t address = buffers.at(buffer) + offset;
    const void* source = size ? reinterpret_cast<const void*>(address) : &address;
    std::memcpy(frame.data() + position, source, size ? size : sizeof address);
  }

  std::vector<PyObject*> arguments;
  std::vector<py::int_> addresses;
  for (const Step& step : steps_) {
    PyObject** constants = PySequence_Fast_ITEMS(step.arguments.ptr());
    arguments.assign(constants, constants + step.arguments.size());
    addresses.clear();
    for (const Hole& hole : step.holes) {
      arguments.at(hole.position) =
          addresses.emplace_back(buffers.at(hole.buffer) + hole.offset).ptr();
    }
    checked_result(
        PyObject_Vectorcall(step.function.ptr(), arguments.data(), arguments.size(), nullptr));
  }
}

std::shared_ptr<const Launches> LaunchCache::find(std::span<const Array> inputs,
                                                  bool mutates) const {
  if (entries_.empty()) return nullptr;
  const std::vector<int64_t>& wanted = layout_of(inputs, mutates);
  for (const auto& [layout, launches] : entries_) {
    if (layout == wanted) return launches;
  }
  return nullptr;
}

void LaunchCache::add(std::span<const Array> inputs, bool mutates,
                      std::shared_ptr<const Launches> launches) {
  if (entries_.size() == kMostLayouts) entries_.erase(entries_.begin());
  entries_.emplace_back(layout_of(inputs, mutates), std::move(launches));
}

void bind_launches(py::module_& module) {
  py::class_<Launches, std::shared_ptr<Launches>>(module, "Launches")
      .def(py::init<int, py::object, py::handle, size_t, std::string, py::handle, py::handle,
                    py::object>());
  module.def("may_overlap", [](py::handle tensors) { return may_overlap(arrays_in(tensors)); });
  module.def("placement", placement);
  module.def("count_writes", [](py::handle tensors) {
    for (const Array& array : arrays_in(tensors)) ++array.storage->version;
  });
}

}  // namespace sampan
