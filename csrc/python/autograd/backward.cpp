#include "python/autograd/backward.h"

namespace sampan {
namespace {

// Rules are plain derivatives, and Paddle's gradients are their conjugates. Conjugating on the way
// in and out of a node spares every rule from doing so.
py::object conjugate(const py::object& grad) {
  return is_complex(TensorRef::unbox(grad).array.dtype) ? grad.attr("conj")() : grad;
}

class Visit {
 public:
  Visit(const NodeRef& node, const py::list& grads, py::handle relevant)
      : node_(node), grads_(grads), relevant_(relevant) {
    sent_.reserve(node->inputs.size());
  }

  ShortVector<Gradient> run_rules() {
    const Op& op = OpRef::unbox(node_->op);
    for (const Snapshot& input : node_->inputs) {
      if (is_wanted(input) && std::ranges::none_of(op.rules, [&](const Rule& rule) {
            return std::ranges::count(rule.targets, input.parameter) > 0;
          })) {
        py::set_error(PyExc_NotImplementedError,
                      py::str("{}: there is no gradient with respect to {}.")
                          .format(op.name, op.parameters[input.parameter].name));
        throw py::error_already_set();
      }
    }
    for (const Rule& rule : op.rules) run_rule(op, rule);
    return std::move(sent_);
  }

  ShortVector<Gradient> run_function(bool retain) {
    const py::list results = node_->op(node_, grads_, retain);
    for (size_t i = 0; i < node_->inputs.size(); ++i) send(node_->inputs[i], results[i], false);
    return std::move(sent_);
  }

 private:
  bool is_wanted(const Snapshot& input) const { return input.is_among(relevant_); }

  void run_rule(const Op& op, const Rule& rule) {
    if (std::ranges::none_of(node_->inputs, [&](const Snapshot& input) {
          return std::ranges::count(rule.targets, input.parameter) && is_wanted(input);
        })) {
      return;
    }
    Arguments arguments;
    arguments.reserve(rule.sources.size());
    for (const Rule::Source& source : rule.sources) arguments.push_back(fetch(op, source));
    if (const Snapshot* input = deferrable_target(op, rule)) {
      sent_.push_back({input, {}, rule.function, std::move(arguments)});
      return;
    }
    const py::object results = call_with(rule.function, arguments);

    for (size_t target = 0; target < rule.targets.size(); ++target) {
      const int parameter = rule.targets[target];
      const bool is_list = op.parameters.at(parameter).role == Parameter::kList;
      const py::object result = rule.targets.size() == 1 ? results : results[py::int_(target)];
      int position = 0;
      for (const Snapshot& input : node_->inputs) {
        if (input.parameter != parameter) continue;
        send(input, is_list ? result[py::int_(position++)] : result, true);
      }
    }
  }

  // The one input of a rule whose call can wait, or null.
  const Snapshot* deferrable_target(const Op& op, const Rule& rule) const {
    if (!may_defer_ || !rule.is_op || rule.targets.size() != 1 ||
        op.parameters.at(rule.targets[0]).role == Parameter::kList) {
      return nullptr;
    }
    const Snapshot& input =
        *std::ranges::find(node_->inputs, rule.targets[0], &Snapshot::parameter);
    return is_complex(input.array.dtype) ? nullptr : &input;
  }

  py::object fetch(const Op& op, const Rule::Source& source) const {
    switch (source.kind) {
      case Rule::Source::kGrad: {
        const size_t count = node_->outputs.size() - op.auxiliary;
        if (!node_->returns_list || (op.auxiliary > 0 && count == 1)) return grad(0);
        return list_of(count, [&](size_t i) { return grad(i); });
      }
      case Rule::Source::kOutput:
        if (!node_->returns_list) return output(op, 0);
        return list_of(node_->outputs.size(), [&](size_t i) { return output(op, i); });
      case Rule::Source::kAuxiliary:
        return output(op, node_->outputs.size() - 1);
      default:
        return argument(op, source.parameter, source.kind == Rule::Source::kLike);
    }
  }

  static py::list list_of(size_t count, const auto& item) {
    py::list list(count);
    for (size_t i = 0; i < count; ++i) list[i] = item(i);
    return list;
  }

  py::object grad(size_t index) const {
    const py::object value = grads_[index];
    return value.is_none() ? zeros_like(node_->outputs[index]) : conjugate(TensorRef(value));
  }

  py::object output(const Op& op, size_t index) const {
    const bool has_history = index + op.auxiliary < node_->outputs.size();
    return restore(op, node_->outputs[index], "its output",
                   has_history ? py::object(node_) : py::object(), index);
  }

  py::object argument(const Op& op, int index, bool outline_only) const {
    const Parameter& parameter = op.parameters.at(index);
    if (parameter.role == Parameter::kAttribute) return node_->attributes[index];
    Arguments values;
    for (const Snapshot& input : node_->inputs) {
      if (input.parameter != index) continue;
      py::object value = input.is_absent ? py::none()
                         : outline_only
                             ? zeros_like(input)
                             : restore(op, input, parameter.name, input.node, input.output);
      if (parameter.role != Parameter::kList) return value;
      values.push_back(std::move(value));
    }
    return list_of(values.size(), [&](size_t i) { return values[i]; });
  }

  static py::object restore(const Op& op, const Snapshot& saved, std::string_view name,
                            const py::object& node, size_t output) {
    if (saved.unpack) {
      TensorRef tensor = make_tensor(TensorRef(saved.unpack())->array);
      if (node) tensor->derive_from(node, static_cast<int>(output));
      return tensor;
    }
    if (!saved.array) {
      throw std::runtime_error(op.name +
                               ": an earlier backward pass freed the tensors saved for this one. "
                               "Pass retain_graph=True to that pass.");
    }
    const bool has_copy = saved.backup && saved.backup->copy();
    if (const uint64_t now = saved.array.storage->edits; now != saved.edits && !has_copy) {
      throw std::runtime_error(op.name + ": the gradient needs " + std::string(name) +
                               ", which an inplace operation has modified since (inplace_version " +
                               std::to_string(saved.edits) + " became " + std::to_string(now) +
                               "). Edit a clone, or run backward first.");
    }
    TensorRef tensor = make_tensor(has_copy ? saved.backup->copy() : saved.array);
    if (node) tensor->derive_from(node, static_cast<int>(output));
    return tensor;
  }

  void send(const Snapshot& input, py::object grad, bool from_rule) {
    if (grad.is_none() || !is_wanted(input)) return;
    grad = fit_gradient(std::move(grad), input);
    sent_.push_back({&input, from_rule ? conjugate(grad) : std::move(grad), {}, {}});
  }

  const NodeRef& node_;
  const py::list& grads_;
  py::handle relevant_;
  const bool may_defer_ = !GradMode::is_enabled() && computes_directly();
  ShortVector<Gradient> sent_;
};

}  // namespace

py::object zeros_like(const Snapshot& snapshot) {
  Array zeros = Array::shared_zeros(snapshot.array.shape, snapshot.array.dtype);
  zeros.device = snapshot.array.device;
  return make_tensor(std::move(zeros));
}

py::object fit_gradient(py::object grad, const Snapshot& input) {
  const Array& array = TensorRef(grad)->array;
  if (array.shape == input.array.shape && array.dtype == input.array.dtype) return grad;
  const bool is_leaf = !NodeRef::unbox(input.node).op;
  static const py::handle name = PyUnicode_InternFromString("_fit_gradient");
  return TensorRef(grad.attr(name)(zeros_like(input), is_leaf));
}

ShortVector<Gradient> backward(const NodeRef& node, const py::list& grads, py::handle relevant,
                               bool retain) {
  Visit visit(node, grads, relevant);
  ShortVector<Gradient> sent =
      OpRef::is_instance(node->op.ptr()) ? visit.run_rules() : visit.run_function(retain);
  if (!retain) {
    for (Snapshot& input : node->inputs) input.release();
    for (Snapshot& output : node->outputs) output.release();
  }
  return sent;
}

}  // namespace sampan
