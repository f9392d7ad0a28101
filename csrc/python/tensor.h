#pragma once

#include "python/boxed.h"
#include "runtime/array.h"

namespace sampan {

// An array and its place in the autograd graph.
struct Tensor {
  static constexpr char kName[] = "TensorBase";

  Array array;
  bool stop_gradient = true;
  py::object node;  // The op that made it, or a leaf's gradient slot once that is needed.
  int output = 0;   // Which output of `node` it is.

  // An in-place edit gives a tensor a new history, which its views must then derive theirs from.
  // A view is up to date while its epoch equals its base's.
  py::object base;
  uint64_t epoch = 0;

  bool needs_gradient() const { return !stop_gradient && is_differentiable(array.dtype); }

  void derive_from(py::object source, int index) {
    node = std::move(source);
    output = index;
    stop_gradient = false;
  }

  void for_each_reference(const auto& visit) {
    visit(node);
    visit(base);
  }
};

using TensorRef = Boxed<Tensor>;

// Makes an instance of the class that core has registered.
TensorRef make_tensor(Array array);

// Whether the one reference to `tensor` is the only way to see its elements change.
inline bool is_spare(py::handle tensor) {
  if (tensor.ref_count() != 1 || !TensorRef::is_instance(tensor.ptr())) return false;
  const Array& array = TensorRef::unbox(tensor).array;
  return array && array.is_exclusive();
}

// Brings a view's history up to date with in-place edits of its base.
void follow_base(py::handle tensor);

// The tensor's array, or a ValueError when it has no memory.
const Array& data_of(py::handle tensor);

Dims to_dims(py::handle sizes);
py::tuple to_tuple(const Dims& dims);
DType to_dtype(int code);

void bind_tensor(py::module_& module);

}  // namespace sampan
