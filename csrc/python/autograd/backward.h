// Runs the gradient rules of one tape node.
#pragma once

#include "python/autograd/tape.h"

namespace sampan {

// A gradient on its way to one input of a node.
//
// A rule that is a single op is not called at once. When the node has let go of its tensors, the
// op can overwrite one of them, or add its result straight into the input's total.
struct Gradient {
  const Snapshot* input;
  py::object value;  // Null until `op` has been called.
  py::handle op;
  Arguments arguments;
};

// Runs a node's rules on `grads`, one per output or None, for the inputs among `relevant`.
ShortVector<Gradient> backward(const NodeRef& node, const py::list& grads, py::handle relevant,
                               bool retain);

// Zeros that take no memory.
py::object zeros_like(const Snapshot& snapshot);

// Gives a rule's result the shape and dtype of its input, which undoes broadcasting.
py::object fit_gradient(py::object grad, const Snapshot& input);

}  // namespace sampan
