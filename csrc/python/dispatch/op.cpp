// The one dispatch point: every op call in every mode passes through `Op::call`.
#include "python/dispatch/op.h"

#include <structmember.h>

#include <cstddef>

#include "python/autograd/tape.h"
#include "python/device.h"
#include "python/dispatch/mode.h"
#include "python/tensor.h"

namespace sampan {
namespace {

// Below this many elements, letting other threads run costs more than the kernel does.
constexpr int64_t kElementsToReleaseGil = 8192;

// When set, it receives what any thread computes, and calls `_compute_unchecked` itself.
PyObject* checker = nullptr;

// The class of sparse gradients, which decides how each op sees one.
PyObject* rows_class = nullptr;

py::tuple pack(const Arguments& arguments) {
  py::tuple tuple(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) tuple[i] = arguments[i];
  return tuple;
}

Arguments unpack(py::handle sequence) {
  Arguments arguments;
  for (py::handle item : sequence) arguments.push_back(py::reinterpret_borrow<py::object>(item));
  return arguments;
}

Arguments one_per_parameter(const Op& op, py::handle sequence) {
  Arguments arguments = unpack(sequence);
  if (arguments.size() != op.parameters.size()) {
    throw py::type_error(op.name + ": expected one argument for each parameter.");
  }
  return arguments;
}

Arguments borrow(PyObject* const* args, size_t count, size_t room) {
  Arguments arguments;
  arguments.reserve(room);
  for (size_t i = 0; i < count; ++i) {
    arguments.push_back(py::reinterpret_borrow<py::object>(args[i]));
  }
  return arguments;
}

py::dict by_name(PyObject* keywords, PyObject* const* values) {
  py::dict named;
  for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); ++i) {
    named[PyTuple_GET_ITEM(keywords, i)] = py::handle(values[i]);
  }
  return named;
}

Operands operands_of(const Op& op, const Arguments& arguments) {
  Operands operands;
  operands.reserve(arguments.size());
  for (int i = 0; i < std::ssize(arguments); ++i) {
    if (op.parameters[i].role == Parameter::kList) {
      // The recipe's signature has shown it to be a list or a tuple.
      PyObject* const list = arguments[i].ptr();
      operands.reserve(operands.size() + PySequence_Fast_GET_SIZE(list) + arguments.size());
      for (Py_ssize_t at = 0; at < PySequence_Fast_GET_SIZE(list); ++at) {
        operands.push_back(
            {py::reinterpret_borrow<py::object>(PySequence_Fast_GET_ITEM(list, at)), i});
      }
    } else if (op.parameters[i].role != Parameter::kAttribute) {
      operands.push_back({arguments[i], i});
    }
  }
  return operands;
}

// The arguments again, with the operands as promotion has left them.
Arguments reassemble(const Op& op, Arguments arguments, const Operands& operands) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (op.parameters[i].role == Parameter::kList) arguments[i] = py::list();
  }
  for (const auto& [value, parameter] : operands) {
    if (op.parameters[parameter].role == Parameter::kList) {
      py::reinterpret_borrow<py::list>(arguments[parameter]).append(value);
    } else {
      arguments[parameter] = value;
    }
  }
  return arguments;
}

py::object promote(py::handle self, const py::object& value, DType dtype) {
  PyObject* object = value.ptr();
  if (value.is_none()) return value;
  if (TensorRef::is_instance(object) && TensorRef::unbox(value).array.dtype == dtype) return value;
  if (dtype == DType::kFloat32 && (PyFloat_CheckExact(object) || PyLong_CheckExact(object))) {
    const double number = PyFloat_AsDouble(object);
    if (number == -1 && PyErr_Occurred()) throw py::error_already_set();
    Array scalar = Array::empty({}, dtype);
    *scalar.data() = static_cast<float>(number);
    return make_tensor(std::move(scalar));
  }
  return TensorRef(self.attr("_convert")(value, static_cast<int>(dtype)));
}

// Snapshots, which another thread cannot change while the kernel runs.
ShortVector<Array> arrays_of(const Op& op, const Operands& operands) {
  ShortVector<Array> arrays;
  arrays.reserve(operands.size());
  for (const auto& [value, index] : operands) {
    const Array& array = value.is_none() ? arrays.emplace_back()
                                         : arrays.emplace_back(TensorRef::unbox(value).array);
    const Parameter& parameter = op.parameters[index];
    if (!array && !value.is_none()) {
      throw py::value_error(op.name + ": " + parameter.name +
                            " holds no data: it is not initialized.");
    }
    if (parameter.is_mutated && array.repeats_elements()) {
      throw py::value_error(op.name + ": several elements of " + parameter.name +
                            " share one address, so it cannot be written. Clone it first.");
    }
  }
  return arrays;
}

const Kernel* choose_kernel(const Op& op, const Call& call) {
  const Kernel* kernel = find_kernel(op.name);
  if (!kernel) return nullptr;
  if (kernel->is_view) {
    // A host tensor that takes its shape from one on a device belongs there.
    const bool must_move = call.inputs.front().device == kCpu && call.inputs.back().device != kCpu;
    return must_move ? nullptr : kernel;
  }
  const auto is_unfit = [](const Array& array) {
    return array.numel() == 0 || array.device != kCpu;
  };
  if (std::ranges::any_of(call.inputs, is_unfit) || std::ranges::any_of(call.outputs, is_unfit)) {
    return nullptr;
  }
  return find_kernel(op.name, call);
}

// Writing over an input that has just been read spares the cache, and memory, a second copy.
void reuse_spare_input(const Kernel& kernel, const Call& call, const Operands& operands,
                       uint64_t spare_parameters) {
  if (!kernel.may_overwrite || call.outputs.size() != 1) return;
  Array& output = call.outputs[0];
  for (size_t i = 0; i < operands.size(); ++i) {
    const Array& input = call.inputs[i];
    if ((spare_parameters >> operands[i].parameter & 1) && input.dtype == output.dtype &&
        input.shape == output.shape && kernel.may_overwrite(call, i, 0)) {
      output.storage = input.storage;
      output.address = input.address;
      return;
    }
  }
}

// Returns false if the kernel leaves the call to the op's body.
bool run_kernel(const Kernel& kernel, const Call& call) {
  std::optional<py::gil_scoped_release> released;
  if (!kernel.is_view) {
    int64_t elements = 0;
    for (const Array& input : call.inputs) elements += input.numel();
    for (Array& output : call.outputs) {
      if (!output) output.allocate();
      elements += output.numel();
    }
    if (elements >= kElementsToReleaseGil) released.emplace();
  }
  try {
    kernel.run(call);
  } catch (const BadData&) {
    return false;
  }
  return true;
}

// Asks Python for the outputs. A backend may answer with launches, which later calls repeat.
void run_body(py::handle self, Recipe& recipe, const Arguments& arguments,
              std::span<const Array> inputs, ShortVector<Array>& outputs, bool is_sent) {
  py::object answer;
  {
    const GradMode not_recording(false);
    std::optional<SelectionGuard> sending;
    if (is_sent) sending.emplace(Selection{current_selection().device, true});
    answer = self.attr("_run_body")(pack(arguments), recipe.inference);
  }
  if (!PyList_Check(answer.ptr()) && py::isinstance<Launches>(answer)) {
    const auto launches = answer.cast<std::shared_ptr<Launches>>();
    recipe.launches.add(inputs, OpRef::unbox(self).mutates, launches);
    outputs.assign(recipe.outputs.begin(), recipe.outputs.end());
    return launches->run(inputs, outputs);
  }
  outputs.clear();
  for (py::handle result : answer) {
    outputs.push_back(data_of(TensorRef(py::reinterpret_borrow<py::object>(result))));
  }
}

// Whether a call goes to the current device, and that is not the host, wherever its inputs are.
// Numbers and random keys have no place of their own.
bool is_sent_to_device(const Op& op, const Operands& operands) {
  const auto [device, takes_all] = current_selection();
  if (device == kCpu) return false;
  return takes_all || std::ranges::none_of(operands, [&](const Operand& each) {
           if (!TensorRef::is_instance(each.value.ptr())) return false;
           const Array& array = TensorRef::unbox(each.value).array;
           return !op.parameters[each.parameter].name.ends_with("key") ||
                  array.dtype != DType::kInt64 || array.shape != Dims{2};
         });
}

void remember_base(Tensor& view, const py::object& source) {
  const Tensor& viewed = TensorRef::unbox(source);
  if (view.array.storage != viewed.array.storage) return;
  view.base = viewed.base ? viewed.base : source;
  view.epoch = TensorRef::unbox(view.base).epoch;
}

// Each bit of `spare_parameters` names an argument that nothing will read again.
py::object compute_unchecked(py::handle self, Arguments arguments, uint64_t spare_parameters = 0) {
  Op& op = OpRef::unbox(self);
  if (std::ranges::any_of(
          arguments, [](py::handle x) { return py::type::handle_of(x).ptr() == rows_class; })) {
    arguments = one_per_parameter(op, py::handle(rows_class).attr("_aligned")(pack(arguments)));
  }
  std::shared_ptr<Recipe> recipe = op.recipes.find(self, arguments);
  if (!recipe) {
    arguments = one_per_parameter(op, self.attr("adapt")(pack(arguments)));
    recipe = op.recipes.find(self, arguments);
    if (!recipe) throw py::type_error(op.name + ": the inputs must be tensors.");
  }

  Operands operands = operands_of(op, arguments);
  const bool is_sent = is_sent_to_device(op, operands);
  for (size_t i = 0; i < recipe->promoted.size(); ++i) {
    operands.at(i).value = promote(self, operands.at(i).value, recipe->promoted[i]);
  }
  const bool is_recorded = wants_gradient(op, operands);
  if (is_recorded && op.is_composite && op.rules.empty()) {
    return call_with(self.attr("body"), reassemble(op, arguments, operands));
  }

  const ShortVector<Array> inputs = arrays_of(op, operands);
  ShortVector<Array> outputs(recipe->outputs.begin(), recipe->outputs.end());
  const Call call{inputs, outputs, recipe->attributes};
  if (!recipe->kernel) recipe->kernel = choose_kernel(op, call);
  const Kernel* kernel = *recipe->kernel;
  if (kernel && !kernel->is_view && is_sent) kernel = nullptr;
  if (kernel && spare_parameters) reuse_spare_input(*kernel, call, operands, spare_parameters);
  if (!kernel || !run_kernel(*kernel, call)) {
    if (const auto launches = recipe->launches.find(inputs, op.mutates)) {
      launches->run(inputs, outputs);
    } else {
      run_body(self, *recipe, reassemble(op, arguments, operands), inputs, outputs, is_sent);
    }
  }
  for (size_t i = 0; op.mutates && i < inputs.size(); ++i) {
    if (inputs[i] && op.parameters[operands[i].parameter].is_mutated) ++inputs[i].storage->version;
  }

  Arguments results;
  for (Array& output : outputs) results.push_back(make_tensor(std::move(output)));
  if (kernel && kernel->is_view && GradMode::is_enabled() && !op.parameters[0].is_constant) {
    remember_base(TensorRef::unbox(results[0]), operands[0].value);
  }
  if (is_recorded) record(self, std::move(arguments), operands, results, recipe->returns_list);
  if (!recipe->returns_list) return std::move(results.at(0));
  py::list list(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    PyList_SET_ITEM(list.ptr(), i, results[i].release().ptr());
  }
  return list;
}

py::object compute(py::handle self, Arguments arguments) {
  if (!checker) return compute_unchecked(self, std::move(arguments));
  return py::reinterpret_borrow<py::object>(checker)(self, pack(arguments));
}

// Lets an op serve as a method of Tensor.
PyObject* bind_to_instance(PyObject* self, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}

// A Python subclass does not inherit these flags, as it might be patched later. Without them each
// call builds a tuple, and each operator a bound method too.
void enable_fast_calls(PyTypeObject* type) {
  if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  if (type->tp_descr_get == bind_to_instance) type->tp_flags |= Py_TPFLAGS_METHOD_DESCRIPTOR;
}

void configure(const OpRef& self, std::string name, py::handle parameters, py::handle defaults,
               int auxiliary, bool is_composite) {
  if (!self->name.empty()) throw py::value_error(self->name + ": the op is already defined.");
  for (py::handle parameter : parameters) {
    self->parameters.push_back({parameter.attr("name").cast<std::string>(),
                                static_cast<Parameter::Role>(parameter.attr("role").cast<int>()),
                                parameter.attr("is_constant").cast<bool>(),
                                parameter.attr("is_mutated").cast<bool>()});
  }
  self->name = std::move(name);
  self->defaults = unpack(defaults);
  self->mutates = std::ranges::any_of(self->parameters, &Parameter::is_mutated);
  self->auxiliary = auxiliary;
  self->is_composite = is_composite;
  enable_fast_calls(Py_TYPE(self.ptr()));
}

void add_rule(const OpRef& self, py::object function, py::handle targets, py::handle sources,
              bool survives_edits) {
  Rule rule{std::move(function), {}, {}, survives_edits, false};
  for (py::handle target : targets) rule.targets.push_back(target.cast<int>());
  for (py::handle source : sources) {
    const auto [kind, parameter] = source.cast<std::pair<int, int>>();
    rule.sources.push_back({static_cast<Rule::Source::Kind>(kind), parameter});
  }
  rule.is_op = OpRef::is_instance(rule.function.ptr()) &&
               OpRef::unbox(rule.function).parameters.size() == rule.sources.size();
  self->rules.push_back(std::move(rule));
}

}  // namespace

Choice choose(const OpRef& op, py::handle sequence) {
  const Arguments arguments = one_per_parameter(*op, sequence);
  Choice choice{op->recipes.find(op, arguments), nullptr, {}};
  if (!choice.recipe) throw py::type_error(op->name + ": the inputs must be tensors.");
  choice.operands = operands_of(*op, arguments);
  Recipe& recipe = *choice.recipe;
  std::vector<Array> inputs, outputs = recipe.outputs;
  for (const Operand& operand : choice.operands) {
    inputs.push_back(operand.value.is_none() ? Array{} : data_of(TensorRef(operand.value)));
  }
  for (size_t i = 0; i < recipe.promoted.size(); ++i) {
    if (inputs.at(i) && inputs[i].dtype != recipe.promoted[i]) return choice;
  }
  if (!recipe.kernel) recipe.kernel = choose_kernel(*op, {inputs, outputs, recipe.attributes});
  choice.kernel = *recipe.kernel;
  return choice;
}

bool computes_directly() { return !checker && !current_mode(); }

py::object consume(py::handle op, Arguments arguments) {
  uint64_t spare_parameters = 0;
  for (size_t i = 0; arguments.size() <= 64 && i < arguments.size(); ++i) {
    spare_parameters |= uint64_t{is_spare(arguments[i])} << i;
  }
  return compute_unchecked(op, std::move(arguments), spare_parameters);
}

bool has_map_loop(const Op& op) {
  const Kernel* kernel = find_kernel(op.name);
  return kernel && kernel->map_loop;
}

PyObject* Op::call(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return guarded([&]() -> py::object {
    const Op& op = OpRef::unbox(self);
    const size_t given = PyVectorcall_NARGS(count), arity = op.parameters.size();
    Arguments arguments = borrow(args, given, arity);
    if (keywords || given > arity || given + op.defaults.size() < arity) {
      return py::handle(self).attr("_call_by_name")(pack(arguments),
                                                    by_name(keywords, args + given));
    }
    arguments.insert(arguments.end(), op.defaults.end() - (arity - given), op.defaults.end());
    PyObject* handler = current_mode();
    if (!handler) return compute(self, std::move(arguments));
    return py::reinterpret_borrow<py::object>(handler)(py::handle(self), pack(arguments));
  });
}

void bind_op(py::module_& module) {
  static_assert(alignof(Op) <= alignof(PyObject), "`vectorcall` must directly follow the header.");
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr}, {}};
  OpRef::define(module, "sampan.kernels._native.OpBase",
                {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                 {Py_tp_descr_get, reinterpret_cast<void*>(bind_to_instance)},
                 {Py_tp_members, members}},
                Py_TPFLAGS_HAVE_VECTORCALL);
  OpRef::method("_configure", configure);
  OpRef::method("_add_rule", add_rule);
  OpRef::method("compute", [](const OpRef& self, const py::args& arguments) {
    return compute(self, one_per_parameter(*self, arguments));
  });
  OpRef::method("_compute_unchecked", [](const OpRef& self, const py::args& arguments) {
    return compute_unchecked(self, one_per_parameter(*self, arguments));
  });

  module.def("set_rows_class", [](py::object type) { rows_class = type.release().ptr(); });
  module.def("set_checker", [](py::object handler) {
    Py_XDECREF(std::exchange(checker, handler.is_none() ? nullptr : handler.release().ptr()));
  });
  bind_mode(module);
  module.def("forget_inferences", RecipeCache::invalidate_all);
}

}  // namespace sampan
