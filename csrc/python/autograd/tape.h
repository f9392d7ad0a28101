// Records ops for autograd.
#pragma once

#include <memory>
#include <vector>

#include "python/dispatch/op.h"
#include "python/tensor.h"

namespace sampan {

// Turns recording on or off for this thread while it is in scope.
class GradMode {
 public:
  explicit GradMode(bool enabled) : previous_(set_enabled(enabled)) {}
  GradMode(const GradMode&) = delete;
  ~GradMode() { set_enabled(previous_); }

  static bool is_enabled() { return enabled_; }
  static bool set_enabled(bool enabled) { return std::exchange(enabled_, enabled); }

 private:
  static inline thread_local bool enabled_ = true;
  bool previous_;
};

// Receives a copy of a saved array just before its memory is edited in place.
class Backup : public std::enable_shared_from_this<Backup> {
 public:
  explicit Backup(const Array& array);
  Backup(const Backup&) = delete;
  ~Backup();

  // Copies every array in `storage` that still waits for it.
  static void copy_all(const Storage* storage);

  // Empty until then.
  const Array& copy() const { return copy_; }

 private:
  Array original_, copy_;
};

// A tensor as an op saw it. Later changes to the tensor object do not reach it, and a node that
// holds its own output this way forms no cycle.
struct Snapshot {
  Array array;  // Has memory only if a rule will read it.
  uint64_t edits = 0;
  std::shared_ptr<Backup> backup;
  py::object unpack;  // Returns the tensor, if a pack hook took it in place of `array`.
  py::object node;    // Where its gradient goes, if it needs one.
  int output = 0;
  int parameter = 0;
  bool is_absent = false;

  void release() {
    array.storage.reset();
    backup.reset();
    unpack = py::object();
  }

  // Whether its gradient goes to one of a set of nodes. None stands for all.
  bool is_among(py::handle nodes) const {
    return node && (nodes.is_none() || PySet_Contains(nodes.ptr(), node.ptr()) == 1);
  }
};

// One recorded op, or with no op, the gradient slot of a leaf.
struct Node {
  static constexpr char kName[] = "Node";

  py::object op;  // An Op, or any callable that maps output gradients to input gradients.
  Arguments attributes;
  ShortVector<Snapshot> inputs, outputs;
  bool returns_list = false;
  uint64_t sequence = 0;  // Greater than that of every node it depends on.
  py::object watchers;    // Hooks, which belong to Python.
  py::object grad;
  py::object origin;  // Where the op was called, if a check noted that.

  void for_each_reference(const auto& visit) {
    for (py::object* member : {&op, &watchers, &grad, &origin}) visit(*member);
    for (py::object& attribute : attributes) visit(attribute);
    for (Snapshot& input : inputs) visit(input.node);
    for (auto* snapshots : {&inputs, &outputs}) {
      for (Snapshot& snapshot : *snapshots) visit(snapshot.unpack);
    }
  }
};

using NodeRef = Boxed<Node>;

// The tensor's node, which for a leaf is made on first use.
py::object require_node(Tensor& tensor);

// Whether this call must be recorded.
bool wants_gradient(const Op& op, const Operands& operands);

void record(py::handle op, Arguments arguments, const Operands& operands, const Arguments& results,
            bool returns_list);

void bind_tape(py::module_& module);

}  // namespace sampan
