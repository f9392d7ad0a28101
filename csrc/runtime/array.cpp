#include "runtime/array.h"

#include <cstring>

namespace sampan {
namespace {

// Zero-length axes count as one, so the strides of an empty array cannot overflow either.
void check_addressable(const Dims& shape, DType dtype) {
  int64_t bytes = item_size(dtype);
  for (int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      std::string sizes;
      for (int64_t each : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(each);
      throw OutOfMemory("A tensor of shape [" + sizes + "] is too large to address.");
    }
  }
}

}  // namespace

Array Array::describe(const Dims& shape, DType dtype) {
  check_addressable(shape, dtype);
  Array array;
  array.shape = array.strides = shape;
  array.dtype = dtype;
  int64_t stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    array.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return array;
}

Array Array::empty(const Dims& shape, DType dtype) {
  Array array = describe(shape, dtype);
  array.allocate();
  return array;
}

void Array::allocate() {
  storage = std::make_shared<Storage>(numel() * item_size(dtype));
  address = storage->block.data();
}

Array Array::shared_zeros(const Dims& shape, DType dtype) {
  static const Array zero = [] {
    Array widest = empty({}, DType::kComplex128);
    std::memset(widest.address, 0, item_size(widest.dtype));
    return widest;
  }();
  Array array = zero.broadcast_to(shape);
  array.dtype = dtype;
  return array;
}

bool Array::is_contiguous() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return numel() == 0;
    expected *= shape[axis];
  }
  return true;
}

bool Array::repeats_elements() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return numel() > 0;
  }
  return false;
}

Array Array::shifted(int64_t elements) const {
  Array view = *this;
  view.address = data<char>() + elements * item_size(dtype);
  return view;
}

Array Array::narrowed(int64_t axis, int64_t start, int64_t length) const {
  Array view = shifted(start * strides[axis]);
  view.shape[axis] = length;
  return view;
}

Array Array::swapped(int64_t first_axis, int64_t second_axis) const {
  Array view = *this;
  std::swap(view.shape[first_axis], view.shape[second_axis]);
  std::swap(view.strides[first_axis], view.strides[second_axis]);
  return view;
}

Array Array::broadcast_to(const Dims& target) const {
  Array view = *this;
  view.shape = target;
  view.strides = Dims::filled(target.size(), 0);
  const int added = target.size() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

std::optional<Array> Array::reshaped(const Dims& target) const {
  Array view = describe(target, dtype);
  view.storage = storage;
  view.address = address;
  view.device = device;
  if (is_contiguous()) return view;

  // From the innermost axis outwards, merge old axes into a run of evenly spaced elements
  // until the next new axis divides it.
  int source = rank();
  int64_t run = 1, stride = 1;
  for (int axis = target.size() - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != run * stride) return std::nullopt;
      run *= shape[source];
    }
    view.strides[axis] = stride;
    run /= target[axis];
    stride *= target[axis];
  }
  return view;
}

}  // namespace sampan
