#pragma once

#include <string>
#include <vector>

#include "python/boxed.h"
#include "python/dispatch/recipe.h"
#include "python/free_list.h"

namespace sampan {

struct Parameter {
  // The values are those of sampan.core.dispatch.op.op.op.Role.
  enum Role { kAttribute, kTensor, kOptional, kList };

  std::string name;
  Role role;
  bool is_constant;  // It takes no gradient.
  bool is_mutated;
};

// A Python function that gives the gradients of some of an op's inputs.
struct Rule {
  // What to pass for one of the function's parameters.
  struct Source {
    enum Kind { kGrad, kOutput, kArgument, kLike, kAuxiliary } kind;
    int parameter;
  };

  py::object function;
  std::vector<int> targets;
  std::vector<Source> sources;
  bool survives_edits;  // An in-place op first copies the tensors that it reads.
  bool is_op;           // The function is an op, and has a source for each parameter.
};

// What dispatch needs to know of an op. Its Python subclass holds the rest.
struct Op {
  static constexpr char kName[] = "OpBase";

  static PyObject* call(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords);

  vectorcallfunc vectorcall = call;
  std::string name;
  std::vector<Parameter> parameters;
  ShortVector<py::object> defaults;  // Of the last parameters.
  std::vector<Rule> rules;
  int auxiliary = 0;          // Trailing outputs that only serve the rules.
  bool is_composite = false;  // Its body is written in other ops.
  bool mutates = false;       // It overwrites an input.
  RecipeCache recipes;

  void for_each_reference(const auto& visit) {
    for (Rule& rule : rules) visit(rule.function);
    for (py::object& value : defaults) visit(value);
  }
};

using OpRef = Boxed<Op>;

// A call's arguments, one per parameter.
using Arguments = ShortVector<py::object>;

// A tensor argument, an element of a list argument, or None for an optional one.
struct Operand {
  py::object value;
  int parameter;
};

using Operands = ShortVector<Operand>;

// How a call would run.
struct Choice {
  std::shared_ptr<Recipe> recipe;
  const Kernel* kernel;  // Null if the call needs the body, or its inputs converted.
  Operands operands;
};

// Makes the choice that dispatch would, from tensors whose values do not matter.
Choice choose(const OpRef& op, py::handle arguments);

// Whether this thread's op calls go straight to their kernels, with no mode or check to see them.
bool computes_directly();

// Runs an op, for a caller that has seen `computes_directly`. The result may take the memory of a
// spare argument.
py::object consume(py::handle op, Arguments arguments);

// Whether the op's kernel is a loop that other kernels can run on tiles.
bool has_map_loop(const Op& op);

void bind_op(py::module_& module);

}  // namespace sampan
