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
  fill_zero(out);
  copy(grad, window(out, grad.shape, call.attributes));
}

void sealed(const Call& call) {
  // Room for a few packings, as the shapes that a weight meets decide how threads divide it.
  constexpr size_t kCopies = 4, kPadding = 16 << 10;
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
    {"slice_grad", {slice_grad, any_dtype}},
};

}  // namespace
}  // namespace sampan
