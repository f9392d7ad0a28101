// Carries gradients back over the tape, and stops at the nodes that sampan.autograd must see.
#include "python/autograd/engine.h"

#include <map>

#include "python/autograd/tape.h"

namespace sampan {
namespace {

// Whether the one reference to `gradient` is the only way to see its elements change.
bool is_spare(py::handle gradient) {
  const Tensor& tensor = TensorRef::unbox(gradient);
  return gradient.ref_count() == 1 && !tensor.node && tensor.array && tensor.array.is_exclusive();
}

bool are_alike(const Array& a, const Array& b) {
  return a.shape == b.shape && a.dtype == b.dtype && a.device == b.device;
}

// A node is newer than all that it depends on, so by its turn every gradient has arrived.
class Walk {
 public:
  Walk(bool retain, py::object relevant, py::dict last_uses, py::object accumulate)
      : retain_(retain),
        relevant_(std::move(relevant)),
        accumulate_(std::move(accumulate)),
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
      if (!node.op || node.watchers || !relevant_.is_none()) {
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
      if (is_spare(total)) return add_into(total, gradient);
      if (is_spare(gradient)) return add_into(gradient, total);
    }
    return TensorRef(total + gradient);
  }

  py::object add_into(py::handle total, py::handle addend) const {
    accumulate_(total, addend);
    return py::reinterpret_borrow<py::object>(total);
  }

  void pass_on() {
    const NodeRef& node = current_.node;
    const auto is_wanted = [&](const Snapshot& input) { return input.is_among(relevant_); };
    std::vector<Gradient> sent;
    if (std::ranges::any_of(node->inputs, is_wanted)) {
      sent = backward(node, py::list(current_.grads), relevant_, retain_);
    }
    current_ = {};  // A rule may have passed these gradients on, which are spare only now.
    for (Gradient& each : sent) receive(each.node, each.output, std::move(each.value));
  }

  bool retain_;
  py::object relevant_, accumulate_;
  py::dict last_uses_;
  std::map<Turn, Visit, std::greater<>> waiting_;
  Visit current_;
};

}  // namespace

void bind_walk(py::module_& module) {
  py::class_<Walk>(module, "Walk")
      .def(py::init<bool, py::object, py::dict, py::object>())
      .def("receive", &Walk::receive)
      .def("advance", &Walk::advance)
      .def_property_readonly("origin", &Walk::origin);
}

}  // namespace sampan
