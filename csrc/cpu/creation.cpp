// Tensors that are filled with one number, with a range, or with ones among zeros.
#include "cpu/creation.h"

#include <cmath>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/ids.h"
#include "cpu/simd/vector_math.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

void full(const Call& call) {
  copy(scalar(call.attributes.real("value"), call.outputs[0].dtype), call.outputs[0]);
}

void fill_range(const Array& out, int64_t start, int64_t step) {
  int64_t* values = out.data<int64_t>();
  parallel_for(out.numel(), kMemoryGrain, [=](int64_t begin, int64_t end) {
    int64_t* __restrict target = values;  // Or each store could change the captured `step`.
    for (int64_t i = begin, value = start + begin * step; i < end; ++i, value += step) {
      target[i] = value;
    }
  });
}

void cast_range(const Array& out, int64_t start, int64_t step) {
  const Array range = out.dtype == DType::kInt64 ? out : Array::empty(out.shape, DType::kInt64);
  fill_range(range, start, step);
  if (out.dtype != range.dtype) cast(range, out);
}

void arange(const Call& call) {
  cast_range(call.outputs[0], call.attributes.real("start"), call.attributes.real("step"));
}

// The body takes a range that is empty or has large bounds.
void arange_from(const Call& call) {
  const auto bound = [&](int i) {
    const int64_t number = Ids(call.inputs[i])[0];
    if (number < INT32_MIN || number > INT32_MAX) throw BadData{};
    return number;
  };
  const int64_t start = bound(0), span = bound(1) - start, step = bound(2);
  if (span == 0 || step == 0 || (span < 0) != (step < 0)) throw BadData{};
  Array& out = call.outputs[0];
  out = Array::empty({ceil_div(std::abs(span), std::abs(step))}, out.dtype);
  cast_range(out, start, step);
}

bool has_whole_bounds(const Call& call) {
  return Numbers::contains(call.outputs[0].dtype) && !is_half(call.outputs[0].dtype) &&
         std::ranges::all_of(call.inputs, Ids::accepts);
}

bool has_whole_steps(const Call& call) {
  const auto is_whole = [&](const char* name) {
    if (call.attributes.is_none(name)) return false;
    const double number = call.attributes.real(name);
    return std::abs(number) <= INT32_MAX && number == std::trunc(number);
  };
  return Numbers::contains(call.outputs[0].dtype) && is_whole("start") && is_whole("step");
}

// As NumPy computes it, in float64. The last value is `stop` itself. A third input is a base, to
// raise to these powers.
void linspace(const Call& call) {
  const Array& out = call.outputs[0];
  const bool has_base = call.inputs.size() > 2;
  const double rate = has_base ? std::log(*call.inputs[2].data<double>()) : 0;
  if (!std::isfinite(rate)) throw BadData{};
  const double start = *call.inputs[0].data<double>(), stop = *call.inputs[1].data<double>();
  const int64_t count = out.numel();
  const double step = (stop - start) / (count - 1);
  if (!std::isnormal(step)) throw BadData{};
  constexpr int kTile = 512;
  const Conversion narrow = find_conversion(DType::kFloat64, out.dtype);
  parallel_for(ceil_div(count, kTile), kMemoryGrain / kTile, [=, &out](int64_t tile, int64_t end) {
    for (int64_t first = tile * kTile; tile < end; ++tile, first += kTile) {
      const int length = std::min<int64_t>(kTile, count - first);
      double values[kTile] = {};
      for (int i = 0; i < length; ++i) values[i] = (static_cast<double>(first) + i) * step;
      // A fused multiply-add would round otherwise, and miss a 0 that NumPy hits.
      asm("" : "+m"(values));
      for (int i = 0; i < length; ++i) values[i] += start;
      if (first + length == count) values[length - 1] = stop;
      for (int i = 0; has_base && i < length; i += kLanesOf<double>)
        store(values + i, exp(load(values + i) * rate));
      narrow(values, out.data() + first, length);
    }
  });
}

bool spaces_float32(const Call& call) {
  return call.outputs[0].dtype == DType::kFloat32 && Types<double>::all_inputs(call);
}

// The diagonals of the planes of two axes, along a new last axis.
Array diagonal_of(const Array& x, int64_t offset, int64_t down, int64_t across) {
  const int64_t top = std::max<int64_t>(-offset, 0), left = top + offset;
  Array view = x.shifted(top * x.strides[down] + left * x.strides[across]);
  view.shape = view.strides = Dims{};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == down || axis == across) continue;
    view.shape.push_back(x.shape[axis]), view.strides.push_back(x.strides[axis]);
  }
  view.shape.push_back(std::min(x.shape[down] - top, x.shape[across] - left));
  view.strides.push_back(x.strides[down] + x.strides[across]);
  return view;
}

void put_on_diagonal(const Array& values, int64_t offset, const Array& out) {
  fill_zero(out);
  copy(values, diagonal_of(out, offset, 0, 1));
}

void diagonal_grad(const Call& call) {
  const Array &part = call.inputs[0], &out = call.outputs[0];
  const auto axis = [&](const char* name) {
    const int64_t given = call.attributes.integer(name);
    if (given < -out.rank() || given >= out.rank()) throw BadData{};
    return (given + out.rank()) % out.rank();
  };
  const int64_t offset = call.attributes.integer("offset"), down = axis("axis1"),
                across = axis("axis2");
  if (down == across || offset <= -out.shape[down] || offset >= out.shape[across]) throw BadData{};
  const Array diagonal = diagonal_of(out, offset, down, across);
  if (diagonal.shape != part.shape) throw BadData{};
  fill_zero(out);
  copy(part, diagonal);
}

void eye(const Call& call) {
  put_on_diagonal(scalar(1, call.outputs[0].dtype), 0, call.outputs[0]);
}

void diag(const Call& call) {
  put_on_diagonal(call.inputs[0], call.attributes.integer("offset"), call.outputs[0]);
}

bool pads_with_zero(const Call& call) {
  return !call.attributes.is_none("padding") &&
         std::bit_cast<int64_t>(call.attributes.real("padding")) == 0;
}

void full_from(const Call& call) { copy(*call.inputs[1].reshaped({}), call.outputs[0]); }

bool needs_no_cast(const Call& call) { return call.inputs[1].dtype == call.outputs[0].dtype; }

void one_hot(const Call& call) {
  const Ids ids(call.inputs[0]);
  const int64_t classes = call.outputs[0].shape.back();
  float* out = call.outputs[0].data();
  parallel_for(ids.size(), kMemoryGrain / classes, [&](int64_t begin, int64_t end) {
    std::fill(out + begin * classes, out + end * classes, 0.0f);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t id = ids[i];
      if (id < 0 || id >= classes) throw BadData{};
      out[i * classes + id] = 1;
    }
  });
}

bool encodes_ids(const Call& call) {
  return Ids::accepts(call.inputs[0]) && call.outputs[0].dtype == DType::kFloat32;
}

const Registration kRegistrations[] = {
    {"full", {full, can_fill}},
    {"full_like", {full, can_fill}},
    // Of a real tensor.
    {"imag", {[](const Call& call) { fill_zero(call.outputs[0]); }, Numbers::first_input}},
    {"arange", {arange, has_whole_steps}},
    {"arange_from", data_dependent(arange_from, has_whole_bounds)},
    {"positions", {[](const Call& call) { fill_range(call.outputs[0], 0, 1); }, any_dtype}},
    {"linspace", {linspace, spaces_float32}},
    {"logspace", {linspace, spaces_float32}},
    {"eye", {eye, [](const Call& call) { return Numbers::contains(call.outputs[0].dtype); }}},
    {"diag", {diag, pads_with_zero}},
    {"diagonal_grad", {diagonal_grad, any_dtype}},
    {"full_from", {full_from, needs_no_cast}},
    {"one_hot", {one_hot, encodes_ids}},
};

}  // namespace

bool can_fill(const Call& call) {
  if (call.attributes.is_none("value")) return false;  // A complex number.
  const DType dtype = call.outputs[0].dtype;
  const double number = call.attributes.real("value");
  if (number == 0 && !std::signbit(number)) return true;
  if (Integers::contains(dtype)) return std::abs(number) <= INT32_MAX;
  // These are reached through float32, which must not round.
  if (is_half(dtype) || dtype == DType::kBool) return static_cast<float>(number) == number;
  return Floats::contains(dtype);
}

Array scalar(double number, DType dtype) {
  if (number == 0 && !std::signbit(number)) return Array::shared_zeros({}, dtype);
  const Array wide = Array::empty({}, DType::kFloat64);
  *wide.data<double>() = number;
  return contiguous_as(wide, dtype);
}

}  // namespace sampan
