// Builds schedules from ops, and hosts the runs of their plans.
#include "python/plan.h"

#include <chrono>

#include "python/dispatch/op.h"
#include "python/tensor.h"
#include "runtime/plan.h"

namespace sampan {
namespace {

using Clock = std::chrono::steady_clock;

// Looking for Ctrl-C takes the GIL, which a busy thread may keep for 5 ms.
constexpr std::chrono::milliseconds kSignalInterval{10};

// The values are those of sampan.static.ir.constants.Kind.
enum Kind { kBody, kKernel, kView, kElementwise };

int kind_of(const Kernel* kernel) {
  if (!kernel || kernel->sizes_outputs) return kBody;
  return kernel->is_view ? kView : kernel->map_loop ? kElementwise : kKernel;
}

std::vector<Array> to_arrays(py::handle tensors) {
  std::vector<Array> arrays;
  arrays.reserve(py::len(tensors));
  for (py::handle tensor : tensors) {
    arrays.push_back(data_of(TensorRef(py::reinterpret_borrow<py::object>(tensor))));
  }
  return arrays;
}

py::list to_tensors(std::span<const Array> arrays) {
  py::list tensors;
  for (const Array& array : arrays) {
    tensors.append(array ? py::object(make_tensor(array)) : py::none());
  }
  return tensors;
}

std::vector<int> to_slots(py::handle numbers) {
  std::vector<int> slots;
  for (py::handle number : numbers) slots.push_back(number.cast<int>());
  return slots;
}

// Keeps the GIL through small steps, since getting it back can take longer than they do.
class Interpreter final : public Host {
 public:
  explicit Interpreter(py::handle fallback) : fallback_(fallback) {}

  std::vector<Array> compute(size_t step, std::span<const Array> inputs) override {
    released_.reset();
    return to_arrays(fallback_(step, to_tensors(inputs)));
  }

  void checkpoint() override {
    if (Clock::now() - checked_ >= kSignalInterval) {
      released_.reset();
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      checked_ = Clock::now();
    }
    if (!released_) released_.emplace();
  }

 private:
  py::handle fallback_;
  std::optional<py::gil_scoped_release> released_;
  Clock::time_point checked_ = Clock::now();
};

std::vector<OpenSize> to_open_sizes(py::handle pairs) {
  std::vector<OpenSize> open;
  for (py::handle pair : pairs) {
    const auto [position, size] = pair.cast<std::pair<int, int>>();
    open.push_back({position, size});
  }
  return open;
}

// `open` has the open sizes of attributes, by name.
Step to_step(const OpRef& op, const py::list& arguments, py::handle slots, const py::dict& open) {
  const auto [recipe, kernel, operands] = choose(op, arguments);
  Step step{kernel, {}, {}, to_slots(slots), {}, static_cast<int>(recipe->outputs.size())};
  auto attributes = std::make_shared<Attributes>();
  for (size_t i = 0; kernel && i < op->parameters.size(); ++i) {
    const std::string& name = op->parameters[i].name;
    if (op->parameters[i].role != Parameter::kAttribute) continue;
    Attributes::Value value = to_attribute(arguments[i]);
    if (open.contains(name)) {
      step.open_attributes.push_back({name, std::move(value), to_open_sizes(open[name.c_str()])});
    } else {
      attributes->add(name, std::move(value));
    }
  }
  step.attributes = std::move(attributes);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (op->parameters[operands[i].parameter].is_mutated && step.inputs.at(i) != Step::kAbsent) {
      step.mutated.push_back(step.inputs[i]);
    }
  }
  return step;
}

std::shared_ptr<Schedule> make_schedule(py::handle slots, size_t input_count, py::handle calls,
                                        py::handle outputs) {
  std::vector<ScheduledArray> arrays;
  for (py::handle slot : slots) {
    const auto [tensor, is_constant, open] = slot.cast<std::tuple<TensorRef, bool, py::object>>();
    const Array& array = data_of(tensor);
    arrays.push_back(
        {is_constant ? array : Array::describe(array.shape, array.dtype), to_open_sizes(open)});
  }
  std::vector<Step> steps;
  for (py::handle call : calls) {
    steps.push_back(
        std::apply(to_step, call.cast<std::tuple<OpRef, py::list, py::object, py::dict>>()));
  }
  return std::make_shared<Schedule>(std::move(arrays), input_count, std::move(steps),
                                    to_slots(outputs));
}

Plan make_plan(std::shared_ptr<Schedule> schedule, const py::list& numbers) {
  std::vector<int64_t> sizes;
  sizes.reserve(numbers.size());
  for (py::handle number : numbers) sizes.push_back(number.cast<int64_t>());
  return Plan(std::move(schedule), sizes);
}

py::list run(const Plan& plan, py::handle tensors, py::handle fallback) {
  const std::vector<Array> inputs = to_arrays(tensors);
  const std::vector<Array> outputs = [&] {
    Interpreter host(fallback);
    return plan.run(inputs, host);
  }();
  return to_tensors(outputs);
}

// Equal for inputs that one plan serves. None if no plan does: passes take it for granted that
// writing to the first `mutated` inputs changes nothing else. Its 64-bit words are two of context,
// then for each tensor one of its device, rank and dtype, and its sizes.
py::object signature(const py::list& tensors, size_t mutated, int device) {
  std::vector<const Array*> arrays;
  std::vector<int64_t> words{static_cast<int64_t>(RecipeCache::generation()), device};
  for (py::handle tensor : tensors) {
    if (!TensorRef::is_instance(tensor.ptr())) return py::none();
    const Array& array = *arrays.emplace_back(&TensorRef::unbox(tensor).array);
    if (!array || (device == kCpu && array.device != kCpu)) return py::none();
    words.push_back((array.device - kCpu) << 16 | array.rank() << 8 |
                    static_cast<int>(array.dtype));
    words.insert(words.end(), array.shape.begin(), array.shape.end());
  }
  for (size_t i = 0; i < mutated; ++i) {
    const Array* written = arrays.at(i);
    const auto shares = [&](const Array* other) { return other->storage == written->storage; };
    if (written->repeats_elements() || std::any_of(arrays.begin() + i + 1, arrays.end(), shares)) {
      return py::none();
    }
  }
  return py::bytes(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t));
}

// These two spare Python a call for each of the many tensors that a forward pass saves.
py::list aliases(py::handle tensors) { return to_tensors(to_arrays(tensors)); }

// The positions of those that share their memory, or are not on `device`.
py::list find_shared(const py::list& tensors, int device) {
  py::list positions;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Array& array = data_of(TensorRef(tensors[i]));
    if (!array.is_exclusive() || array.device != device) positions.append(i);
  }
  return positions;
}

}  // namespace

void bind_plan(py::module_& module) {
  py::class_<Schedule, std::shared_ptr<Schedule>>(module, "Schedule")
      .def(py::init(&make_schedule))
      .def("plan", make_plan);
  py::class_<Plan>(module, "Plan")
      .def("run", run)
      .def_property_readonly("arena_bytes", &Plan::arena_bytes);
  module.def("signature", signature, py::arg(), py::arg(), py::arg("device") = kCpu);
  module.def("aliases", aliases);
  module.def("find_shared", find_shared);
  module.def("kernel_kind", [](const std::string& op) { return kind_of(find_kernel(op)); });
  module.def("choose", [](const OpRef& op, py::handle arguments) {
    const Choice choice = choose(op, arguments);
    const int kind = kind_of(choice.kernel);
    // A kernel may serve several dtypes, but its `map_loop` is for float32 alone.
    const auto is_float32 = [](const Operand& operand) {
      return TensorRef::unbox(operand.value).array.dtype == DType::kFloat32;
    };
    const bool lacks_loop =
        kind == kElementwise && !std::ranges::all_of(choice.operands, is_float32);
    return py::make_tuple(choice.recipe->inference, lacks_loop ? int{kKernel} : kind);
  });
}

}  // namespace sampan
