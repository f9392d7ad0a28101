// Carries gradients back over the tape, and stops at the nodes that sampan.autograd must see.
#include "python/autograd/engine.h"

#include <map>

#include "python/autograd/backward.h"

namespace sampan {
namespace {

// Below this many elements a temporary stays in the cache, and a fused kernel gains nothing.
constexpr int64_t kFewestFused = 16384;

bool can_accumulate_in_place(py::handle gradient) {
  return is_spare(gradient) && !TensorRef::unbox(gradient).node;
}

bool are_alike(const Array& a, const Array& b) {
  return a.shape == b.shape && a.dtype == b.dtype && a.device == b.device;
}

// Whether a deferred call is of a large elementwise op, which a fused kernel can run. Its first
// argument, the gradient of the node's output, has the shape of its result.
bool is_fusible(const Gradient& gradient) {
  const auto is_host_float = [](const Array& array) {
    return array.dtype == DType::kFloat32 && array.device == kCpu;
  };
  const auto fits = [&](py::handle argument) {
    return TensorRef::is_instance(argument.ptr()) &&
           is_host_float(TensorRef::unbox(argument).array);
  };
  const Arguments& arguments = gradient.arguments;
  return !arguments.empty() && fits(arguments[0]) &&
         TensorRef::unbox(arguments[0]).array.numel() >= kFewestFused &&
         std::ranges::all_of(arguments, fits) && is_host_float(gradient.input->array) &&
         has_map_loop(OpRef::unbox(gradient.op));
}

py::list as_list(const Arguments& arguments) {
  py::list list;
  for (const py::object& argument : arguments) list.append(argument);
  return list;
}

// The nodes on any path from one of `roots` back to one of `targets`.
py::set nodes_between(py::iterable roots, py::iterable targets) {
  py::set found;
  uint64_t oldest = UINT64_MAX;
  for (py::handle target : targets) {
    oldest = std::min(oldest, NodeRef(py::reinterpret_borrow<py::object>(target))->sequence);
    found.add(target);
  }
  // Newest first, so that the walk meets each node's parents after it.
  std::map<std::pair<uint64_t, PyObject*>, NodeRef, std::greater<>> reached;
  const auto reach = [&](const NodeRef& node) {
    if (node->sequence >= oldest) reached.try_emplace({node->sequence, node.ptr()}, node);
  };
  for (py::handle root : roots) reach(py::reinterpret_borrow<py::object>(root));
  for (const auto& entry : reached) {
    for (const Snapshot& input : entry.second->inputs) {
      if (input.node) reach(input.node);
    }
  }
  const auto leads_on = [&](const Snapshot& input) { return input.is_among(found); };
  for (auto entry = reached.rbegin(); entry != reached.rend(); ++entry) {
    if (std::ranges::any_of(entry->second->inputs, leads_on)) found.add(entry->second);
  }
  return found;
}

// A node is newer than all that it depends on, so by its turn every gradient has arrived.
class Walk {
 public:
  Walk(bool retain, py::object relevant, py::set stops, py::dict last_uses, OpRef accumulate,
       OpRef accumulate_map, OpRef sum_map_like)
      : retain_(retain),
        relevant_(std::move(relevant)),
        stops_(std::move(stops)),
        accumulate_(std::move(accumulate)),
        accumulate_map_(std::move(accumulate_map)),
        sum_map_like_(std::move(sum_map_like)),
        last_uses_(std::move(last_uses)) {
    if (!relevant_.is_none() && !PyAnySet_Check(relevant_.ptr())) {
      throw py::type_error("The relevant nodes must be a set or None.");
    }
  }

  void receive(const NodeRef& node, size_t output, TensorRef gradient) {
    const auto [place, is_new] = waiting_.try_emplace(turn_of(node));
    if (is_new) place->second = {node, no_gradients(node)};
    const py::object& grads = place->second.grads;
    const py::handle total = PyList_GetItem(grads.ptr(), output);
    if (!total) throw py::error_already_set();
    py::object sum = total.is_none() ? std::move(gradient) : add(total, std::move(gradient));
    PyList_SetItem(grads.ptr(), output, sum.release().ptr());
  }

  // Returns the next stop with its outputs' gradients, or None. The caller may replace those,
  // since the node's rules run at the next call.
  py::object advance() {
    while (true) {
      if (current_.node) pass_on();
      if (waiting_.empty()) return py::none();
      current_ = std::move(waiting_.extract(waiting_.begin()).mapped());
      const Node& node = *current_.node;
      if (!node.op || node.watchers || (!relevant_.is_none() && stops_.contains(current_.node))) {
        return py::make_tuple(current_.node, current_.grads);
      }
    }
  }

  py::object origin() const { return current_.node ? or_none(current_.node->origin) : py::none(); }

 private:
  struct Visit {
    NodeRef node;
    py::object grads;  // A list, with a tensor or None for each output.
  };
  // The sequence number that a node comes right after, and then its own.
  using Turn = std::pair<uint64_t, uint64_t>;

  Turn turn_of(const NodeRef& node) const {
    const py::handle last_use = node->op ? nullptr : PyDict_GetItem(last_uses_.ptr(), node.ptr());
    return {last_use ? last_use.cast<uint64_t>() : node->sequence, node->sequence};
  }

  static py::list no_gradients(const NodeRef& node) {
    py::list grads(std::max<size_t>(node->outputs.size(), 1));
    for (size_t i = 0; i < grads.size(); ++i) PyList_SET_ITEM(grads.ptr(), i, Py_NewRef(Py_None));
    return grads;
  }

  py::object add(py::handle total, TensorRef gradient) const {
    if (!GradMode::is_enabled() && are_alike(TensorRef::unbox(total).array, gradient->array)) {
      if (can_accumulate_in_place(total)) return add_into(total, gradient);
      if (can_accumulate_in_place(gradient)) return add_into(gradient, total);
    }
    return TensorRef(total + gradient);
  }

  py::object add_into(py::handle total, py::handle addend) const {
    const py::object arguments[] = {py::reinterpret_borrow<py::object>(total),
                                    py::reinterpret_borrow<py::object>(addend)};
    call_with(accumulate_, arguments);
    return py::reinterpret_borrow<py::object>(total);
  }

  // The sum so far of an input's gradients, or null.
  py::handle total_for(const Snapshot& input) const {
    const auto place = waiting_.find(turn_of(input.node));
    if (place == waiting_.end()) return {};
    PyObject* total = PyList_GetItem(place->second.grads.ptr(), input.output);
    if (!total) throw py::error_already_set();
    return total == Py_None ? nullptr : total;
  }

  // Makes a deferred call. Returns null if its result has gone into the input's total.
  py::object evaluate(Gradient& gradient) const {
    const Snapshot& input = *gradient.input;
    if (is_fusible(gradient)) {
      const py::str name(OpRef::unbox(gradient.op).name);
      const py::list operands = as_list(gradient.arguments);
      if (TensorRef::unbox(gradient.arguments[0]).array.shape != input.array.shape) {
        return sum_map_like_(operands, zeros_like(input), name);
      }
      const py::handle total = total_for(input);
      if (total && are_alike(TensorRef::unbox(total).array, input.array) &&
          can_accumulate_in_place(total)) {
        accumulate_map_(total, operands, name);
        return {};
      }
    }
    return fit_gradient(consume(gradient.op, std::move(gradient.arguments)), input);
  }

  void pass_on() {
    const NodeRef node = current_.node;
    const auto is_wanted = [&](const Snapshot& input) { return input.is_among(relevant_); };
    ShortVector<Gradient> sent;
    if (std::ranges::any_of(node->inputs, is_wanted)) {
      sent = backward(node, py::list(current_.grads), relevant_, retain_);
    }
    current_ = {};  // A rule may have passed these gradients on, which are spare only now.
    // A smaller result cannot take the place of an argument, so it leaves that to the other.
    if (sent.size() == 2 && sent[1].op &&
        sent[1].input->array.numel() < sent[0].input->array.numel()) {
      std::swap(sent[0], sent[1]);
    }
    for (Gradient& each : sent) {
      py::object value = each.op ? evaluate(each) : std::move(each.value);
      each.arguments.clear();
      if (value) receive(each.input->node, each.input->output, std::move(value));
    }
  }

  bool retain_;
  py::object relevant_;
  py::set stops_;
  OpRef accumulate_, accumulate_map_, sum_map_like_;
  py::dict last_uses_;
  std::map<Turn, Visit, std::greater<>, FreeListAllocator<std::pair<const Turn, Visit>>> waiting_;
  Visit current_;
};

}  // namespace

void bind_walk(py::module_& module) {
  module.def("nodes_between", nodes_between);
  py::class_<Walk>(module, "Walk")
      .def(py::init<bool, py::object, py::set, py::dict, OpRef, OpRef, OpRef>())
      .def("receive", &Walk::receive)
      .def("advance", &Walk::advance)
      .def_property_readonly("origin", &Walk::origin);
}

}  // namespace sampan
