// Ops whose output is another window on their input's memory.
#include "cpu/copy.h"
#include "runtime/kernel.h"
#include "runtime/memo.h"

namespace sampan {
namespace {

void reshape(const Call& call) {
  const Array& x = call.inputs[0];
  Array& out = call.outputs[0];
  const std::optional<Array> view = x.reshaped(out.shape);
  if (!view && x.device != kCpu) throw BadData();  // The body makes the copy.
  out = view ? *view : *clone(x).reshaped(out.shape);
}

void transpose(const Call& call) {
  const Array& x = call.inputs[0];
  Array& out = call.outputs[0] = x;
  int axis = 0;
  for (int64_t source : call.attributes.integers("perm")) {
    out.shape[axis] = x.shape[source];
    out.strides[axis++] = x.strides[source];
  }
}

void broadcast(const Call& call) {
  call.outputs[0] = call.inputs[0].broadcast_to(call.outputs[0].shape);
}

// The elements of `x` that the slice attributes select; `shape` is theirs.
Array window(const Array& x, const Dims& shape, const Attributes& attributes) {
  const auto starts = attributes.integers("starts"), steps = attributes.integers("steps");
  Array view = x;
  view.shape = view.strides = {};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape[axis];
    const int64_t start = starts[axis] < 0 ? starts[axis] + size : starts[axis];
    if (shape.product() > 0) {
      view = view.shifted(std::clamp<int64_t>(start, 0, size - 1) * x.strides[axis]);
    }
    if (steps[axis] == 0) continue;  // An integer index, which removes the axis.
    const int64_t length = shape[view.rank()];
    view.shape.push_back(length);
    view.strides.push_back(x.strides[axis] * (length > 1 ? steps[axis] : 1));
  }
  return view;
}

void slice(const Call& call) {
  call.outputs[0] = window(call.inputs[0], call.outputs[0].shape, call.attributes);
}

void slice_grad(const Call& call) {
  const Array &grad = call.inputs[0], &out = call.outputs[0];
  if (grad.numel() < out.numel()) fill_zero(out);
  copy(grad, window(out, grad.shape, call.attributes));
}

void set_slice(const Call& call) {
  const Array &x = call.inputs[0], &out = call.outputs[0];
  const auto starts = call.attributes.integers("starts"), stops = call.attributes.integers("stops");
  const auto steps = call.attributes.integers("steps");
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.shape[axis], step = steps[axis];
    if (step == 0) continue;
    const auto clamped = [&](int64_t bound) {
      return std::clamp<int64_t>(bound < 0 ? bound + size : bound, -(step < 0), size - (step < 0));
    };
    const int64_t span = (clamped(stops[axis]) - clamped(starts[axis])) * (step < 0 ? -1 : 1);
    shape.push_back(span > 0 ? (span - 1) / std::abs(step) + 1 : 0);
  }
  copy(x, out);
  copy(call.inputs[1], window(out, shape, call.attributes));
}

bool keeps_dtype(const Call& call) { return call.inputs[1].dtype == call.inputs[0].dtype; }

void diagonal(const Call& call) {
  const Array& x = call.inputs[0];
  const auto axis_of = [&](const char* name) {
    const int64_t axis = call.attributes.integer(name);
    return axis < 0 ? axis + x.rank() : axis;
  };
  const int64_t rows = axis_of("axis1"), columns = axis_of("axis2");
  const int64_t offset = call.outputs[0].numel() > 0 ? call.attributes.integer("offset") : 0;
  Array view = x.shifted(offset < 0 ? -offset * x.strides[rows] : offset * x.strides[columns]);
  view.shape = call.outputs[0].shape;
  view.strides = {};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != rows && axis != columns) view.strides.push_back(x.strides[axis]);
  }
  view.strides.push_back(x.strides[rows] + x.strides[columns]);
  call.outputs[0] = view;
}

void sliding_windows(const Call& call) {
  const int64_t axis = call.attributes.integer("axis");
  Array view = call.inputs[0];
  view.shape = call.outputs[0].shape;
  view.strides.push_back(view.strides[axis]);
  if (view.shape[axis] > 1) view.strides[axis] *= call.attributes.integer("step");
  call.outputs[0] = view;
}

// The input is a vector, in which inference has checked that the layout lies.
void strided_view(const Call& call) {
  const Array& x = call.inputs[0];
  const bool is_empty = call.outputs[0].numel() == 0;
  Array view = x.shifted(is_empty ? 0 : call.attributes.integer("start") * x.strides[0]);
  view.shape = call.outputs[0].shape;
  view.strides = {};
  for (int64_t step : call.attributes.integers("steps")) {
    const bool is_taken = !is_empty && view.shape[view.strides.size()] > 1;
    view.strides.push_back((is_taken ? step : 1) * x.strides[0]);
  }
  call.outputs[0] = view;
}

// Where no two elements of the view meet, the gradient is copied and not added up.
void strided_view_grad(const Call& call) {
  const Array &grad = call.inputs[0], &out = call.outputs[0];
  Array view = out.shifted(call.attributes.integer("start"));
  view.shape = grad.shape, view.strides = {};
  for (int64_t step : call.attributes.integers("steps")) {
    view.strides.push_back(view.shape[view.strides.size()] > 1 ? step : 1);
  }
  fill_zero(out);
  copy(grad, view);
}

// Whether each axis steps past all that the axes with shorter steps reach.
bool is_disjoint(const Call& call) {
  const auto sizes = call.attributes.integers("sizes"), steps = call.attributes.integers("steps");
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    int64_t reach = 0;
    for (size_t other = 0; other < sizes.size(); ++other) {
      if (other != axis && steps[other] <= steps[axis]) reach += (sizes[other] - 1) * steps[other];
    }
    if (sizes[axis] > 1 && steps[axis] <= reach) return false;
  }
  return any_dtype(call) && std::ranges::equal(sizes, call.inputs[0].shape);
}

// `x` with its bytes read as `dtype`, and its strides counted in those elements. If they are of
// another size, the caller must see to the last axis.
Array retyped(Array x, DType dtype) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    x.strides[axis] = x.strides[axis] * item_size(x.dtype) / item_size(dtype);
  }
  x.dtype = dtype;
  return x;
}

// `x`, or a copy if its rows are not dense or do not start where elements of `dtype` can.
Array with_dense_rows(const Array& x, DType dtype) {
  const int last = x.rank() - 1;
  bool is_fit = (x.shape[last] == 1 || x.strides[last] == 1) &&
                reinterpret_cast<uintptr_t>(x.address) % item_size(dtype) == 0;
  for (int axis = 0; axis < last; ++axis) {
    is_fit &= x.shape[axis] == 1 || x.strides[axis] * item_size(x.dtype) % item_size(dtype) == 0;
  }
  if (!is_fit && x.device != kCpu) throw BadData();  // The body makes the copy.
  return is_fit ? x : clone(x);
}

void reinterpret(const Call& call) {
  const Array& x = call.inputs[0];
  Array& out = call.outputs[0];
  const bool is_resized = item_size(x.dtype) != item_size(out.dtype);
  Array view = retyped(is_resized ? with_dense_rows(x, out.dtype) : x, out.dtype);
  view.shape = out.shape;
  if (is_resized) view.strides[view.rank() - 1] = 1;
  out = view;
}

void complex_to_pairs(const Call& call) {
  Array& out = call.outputs[0];
  Array view = retyped(call.inputs[0], out.dtype);
  view.shape = out.shape;
  view.strides.push_back(1);
  out = view;
}

void pairs_to_complex(const Call& call) {
  Array& out = call.outputs[0];
  const Array pairs = retyped(with_dense_rows(call.inputs[0], out.dtype), out.dtype);
  Array view = pairs;
  view.shape = out.shape;
  view.strides = {};
  for (int axis = 0; axis < view.rank(); ++axis) view.strides.push_back(pairs.strides[axis]);
  out = view;
}

void sealed(const Call& call) {
  // The shapes that a weight meets decide its packings, of which Winograd's two are six copies.
  constexpr size_t kCopies = 8, kPadding = 16 << 10;
  Array& out = call.outputs[0] = call.inputs[0];
  if (out.storage->memo) return;
  out.storage = std::make_shared<Storage>(std::shared_ptr<void>(out.storage));
  out.storage->memo = std::make_shared<Memo>(kCopies * out.numel() + kPadding);
}

constexpr Kernel view(void (*run)(const Call&)) { return {run, any_dtype, true}; }

const Registration kRegistrations[] = {
    {"reshape", view(reshape)},
    {"reshape_like", view(reshape)},
    {"squeeze", view(reshape)},
    {"unsqueeze", view(reshape)},
    {"flatten", view(reshape)},
    {"transpose", view(transpose)},
    {"broadcast_like", view(broadcast)},
    {"sealed", view(sealed)},
    {"slice", view(slice)},
    {"diagonal", view(diagonal)},
    {"sliding_windows", view(sliding_windows)},
    {"strided_view", view(strided_view)},
    {"reinterpret", view(reinterpret)},
    {"complex_to_pairs", view(complex_to_pairs)},
    {"pairs_to_complex", view(pairs_to_complex)},
    {"slice_grad", {slice_grad, any_dtype}},
    {"strided_view_grad", {strided_view_grad, is_disjoint}},
    {"set_slice", {set_slice, keeps_dtype}},
};

}  // namespace
}  // namespace sampan
