#include "python/autograd/tape.h"

#include <set>

namespace sampan {
namespace {

uint64_t nodes_made = 0;

// Takes a tensor that a rule will read, and returns a function that gives it back.
thread_local PyObject* pack_hook = nullptr;

py::object swap_pack_hook(py::object hook) {
  PyObject* next = hook.is_none() ? nullptr : hook.release().ptr();
  return or_none(py::reinterpret_steal<py::object>(std::exchange(pack_hook, next)));
}

// Never destroyed, since nodes may outlive the library's statics.
auto& waiting_backups = *new std::set<std::pair<const Storage*, Backup*>>;

void outline(const Array& array, Snapshot& snapshot) {
  snapshot.array.shape = array.shape;
  snapshot.array.dtype = array.dtype;
  snapshot.array.device = array.device;
}

void keep(const Rule& rule, Snapshot& snapshot, py::handle tensor) {
  if (pack_hook) {
    const auto pack = py::reinterpret_borrow<py::object>(pack_hook);
    if (!snapshot.unpack) snapshot.unpack = pack(make_tensor(TensorRef::unbox(tensor).array));
    return;
  }
  snapshot.array = TensorRef::unbox(tensor).array;
  snapshot.edits = snapshot.array.storage->edits;
  if (rule.survives_edits) snapshot.backup = std::make_shared<Backup>(snapshot.array);
}

void add_input(Node& node, py::handle value, int parameter, bool is_constant) {
  Snapshot& input = node.inputs.emplace_back();
  if (value.is_none()) {
    input.is_absent = true;
  } else {
    Tensor& tensor = TensorRef::unbox(value);
    outline(tensor.array, input);
    if (tensor.needs_gradient() && !is_constant) input.node = require_node(tensor);
    input.output = tensor.output;
  }
  input.parameter = parameter;
}

// Comes after the inputs, so that leaves made for them have lower sequence numbers.
void add_outputs(const NodeRef& node, const Arguments& results, int auxiliary) {
  node->sequence = ++nodes_made;
  node->outputs.reserve(results.size());
  for (int i = 0; i < std::ssize(results); ++i) {
    Tensor& result = TensorRef::unbox(results[i]);
    outline(result.array, node->outputs.emplace_back());
    if (i < std::ssize(results) - auxiliary && is_differentiable(result.array.dtype)) {
      result.derive_from(node, i);
    }
  }
}

// Holds on to the tensors that `rule` reads, if any of its gradients can be asked for.
void keep_for(const Rule& rule, Node& node, const Operands& operands, const Arguments& results) {
  if (std::ranges::none_of(node.inputs, [&](const Snapshot& input) {
        return input.node && std::ranges::count(rule.targets, input.parameter);
      })) {
    return;
  }
  for (const auto [kind, parameter] : rule.sources) {
    if (kind == Rule::Source::kAuxiliary) keep(rule, node.outputs.back(), results.back());
    for (size_t i = 0; kind == Rule::Source::kOutput && i < results.size(); ++i) {
      keep(rule, node.outputs[i], results[i]);
    }
    for (size_t i = 0; kind == Rule::Source::kArgument && i < operands.size(); ++i) {
      Snapshot& input = node.inputs[i];
      if (input.parameter == parameter && !input.is_absent) keep(rule, input, operands[i].value);
    }
  }
}

// A node for a Python function from `inputs` to tensors like `outputs`.
NodeRef connect(py::function function, py::handle inputs, py::handle outputs) {
  NodeRef node = NodeRef::make();
  node->op = std::move(function);
  for (py::handle input : inputs) {
    follow_base(TensorRef(py::reinterpret_borrow<py::object>(input)));
    add_input(*node, input, static_cast<int>(node->inputs.size()), false);
  }
  for (py::handle output : outputs) {
    outline(TensorRef(py::reinterpret_borrow<py::object>(output))->array,
            node->outputs.emplace_back());
  }
  node->sequence = ++nodes_made;
  return node;
}

TensorRef as_output(const TensorRef& values, const NodeRef& node, int output) {
  TensorRef tensor = make_tensor(values->array);
  tensor->derive_from(node, output);
  return tensor;
}

py::list parents(const NodeRef& self) {
  py::list nodes;
  for (const Snapshot& input : self->inputs) {
    if (input.node) nodes.append(input.node);
  }
  return nodes;
}

// A context manager for the recording mode. Being native, Ctrl-C cannot cut it short and leave
// recording off.
struct GradScope {
  static constexpr char kName[] = "GradScope";

  bool enabled = false;
  std::vector<bool> previous;

  void for_each_reference(const auto&) {}
};

void bind_grad_scope(py::module_& module) {
  using Scope = Boxed<GradScope>;
  Scope::define(module, "sampan.kernels._native.GradScope");
  Scope::method("_choose", [](const Scope& self, bool enabled) { self->enabled = enabled; });
  Scope::method("__enter__", [](const Scope& self) {
    self->previous.push_back(GradMode::set_enabled(self->enabled));
  });
  Scope::method("__exit__", [](const Scope& self, const py::args&) {
    if (self->previous.empty()) return;
    GradMode::set_enabled(self->previous.back());
    self->previous.pop_back();
  });
}

}  // namespace

Backup::Backup(const Array& array) : original_(array) {
  waiting_backups.emplace(original_.storage.get(), this);
}

Backup::~Backup() { waiting_backups.erase({original_.storage.get(), this}); }

void Backup::copy_all(const Storage* storage) {
  // Copying lets other threads run, so each search starts afresh.
  while (true) {
    const auto next = waiting_backups.lower_bound({storage, nullptr});
    if (next == waiting_backups.end() || next->first != storage) return;
    const std::shared_ptr<Backup> backup = next->second->shared_from_this();
    waiting_backups.erase(next);
    backup->copy_ = TensorRef(make_tensor(backup->original_).attr("clone")())->array;
  }
}

py::object require_node(Tensor& tensor) {
  if (!tensor.node) {
    NodeRef leaf = NodeRef::make();
    leaf->sequence = ++nodes_made;
    if (!tensor.node) tensor.node = std::move(leaf);  // Allocation can let another thread in.
  }
  return tensor.node;
}

bool wants_gradient(const Op& op, const Operands& operands) {
  bool is_wanted = false;
  for (const auto& [value, parameter] : operands) {
    if (value.is_none()) continue;
    if (!TensorRef::is_instance(value.ptr())) {
      throw py::type_error(op.name + ": " + op.parameters[parameter].name + " must be a tensor.");
    }
    if (!GradMode::is_enabled()) continue;
    follow_base(value);
    is_wanted |= !op.parameters[parameter].is_constant && TensorRef::unbox(value).needs_gradient();
  }
  return is_wanted;
}

void record(py::handle self, Arguments arguments, const Operands& operands,
            const Arguments& results, bool returns_list) {
  const Op& op = OpRef::unbox(self);
  NodeRef node = NodeRef::make();
  node->op = py::reinterpret_borrow<py::object>(self);
  node->returns_list = returns_list;
  node->inputs.reserve(operands.size());
  for (const auto& [value, parameter] : operands) {
    add_input(*node, value, parameter, op.parameters[parameter].is_constant);
    arguments[parameter] = py::object();
  }
  node->attributes = std::move(arguments);
  add_outputs(node, results, op.auxiliary);
  for (const Rule& rule : op.rules) keep_for(rule, *node, operands, results);
}

void bind_tape(py::module_& module) {
  using Self = const NodeRef&;
  NodeRef::define(module, "sampan.kernels._native.Node");
  NodeRef::property("op", [](Self self) { return or_none(self->op); });
  NodeRef::property("sequence", [](Self self) { return self->sequence; });
  NodeRef::property("parents", [](Self self) { return parents(self); });
  NodeRef::property(
      "watchers", [](Self self) { return or_none(self->watchers); },
      [](Self self, py::object value) { self->watchers = std::move(value); });
  NodeRef::property(
      "grad", [](Self self) { return or_none(self->grad); },
      [](Self self, py::object value) { self->grad = std::move(value); });
  NodeRef::property(
      "origin", [](Self self) { return or_none(self->origin); },
      [](Self self, py::object value) { self->origin = std::move(value); });

  module.def("connect", connect);
  module.def("as_output", as_output);
  module.def("is_grad_enabled", GradMode::is_enabled);
  module.def("swap_grad_enabled", GradMode::set_enabled);
  module.def("swap_pack_hook", swap_pack_hook);
  bind_grad_scope(module);
}

}  // namespace sampan
