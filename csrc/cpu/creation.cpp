// Tensors that are filled with one number, with a range, or with ones among zeros.
#include "cpu/creation.h"

#include <cmath>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/ids.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

void full(const Call& call) {
  copy(scalar(call.attributes.real("value"), call.outputs[0].dtype), call.outputs[0]);
}

void fill_range(const Array& out, int64_t start, int64_t step) {
  int64_t* values = out.data<int64_t>();
  parallel_for(out.numel(), kMemoryGrain, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin, value = start + begin * step; i < end; ++i, value += step) {
      values[i] = value;
    }
  });
}

void arange(const Call& call) {
  const Array& out = call.outputs[0];
  const Array range = out.dtype == DType::kInt64 ? out : Array::empty(out.shape, DType::kInt64);
  fill_range(range, call.attributes.real("start"), call.attributes.real("step"));
  if (out.dtype != range.dtype) cast(range, out);
}

bool has_whole_steps(const Call& call) {
  const auto is_whole = [&](const char* name) {
    if (call.attributes.is_none(name)) return false;
    const double number = call.attributes.real(name);
    return std::abs(number) <= INT32_MAX && number == std::trunc(number);
  };
  return Numbers::contains(call.outputs[0].dtype) && is_whole("start") && is_whole("step");
}

// As NumPy computes it, in float64. The last value is `stop` itself.
void linspace(const Call& call) {
  const Array& out = call.outputs[0];
  const double start = *call.inputs[0].data<double>(), stop = *call.inputs[1].data<double>();
  const int64_t count = out.numel();
  const double step = (stop - start) / (count - 1);
  if (!std::isnormal(step)) throw BadData{};
  constexpr int kTile = 512;
  const Conversion narrow = find_conversion(DType::kFloat64, out.dtype);
  parallel_for(ceil_div(count, kTile), kMemoryGrain / kTile, [=, &out](int64_t tile, int64_t end) {
    for (int64_t first = tile * kTile; tile < end; ++tile, first += kTile) {
      const int length = std::min<int64_t>(kTile, count - first);
      double values[kTile];
      for (int i = 0; i < length; ++i) values[i] = (static_cast<double>(first) + i) * step;
      // A fused multiply-add would round otherwise, and miss a 0 that NumPy hits.
      asm("" : "+m"(values));
      for (int i = 0; i < length; ++i) values[i] += start;
      if (first + length == count) values[length - 1] = stop;
      narrow(values, out.data() + first, length);
    }
  });
}

void put_on_diagonal(const Array& values, int64_t offset, const Array& out) {
  fill_zero(out);
  const int64_t top = std::max<int64_t>(-offset, 0), left = top + offset, width = out.shape[1];
  Array diagonal = out.shifted(top * width + left);
  diagonal.shape = {std::min(out.shape[0] - top, width - left)}, diagonal.strides = {width + 1};
  copy(values, diagonal);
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
    {"arange", {arange, has_whole_steps}},
    {"positions", {[](const Call& call) { fill_range(call.outputs[0], 0, 1); }, any_dtype}},
    {"linspace",
     {linspace, [](const Call& call) { return call.outputs[0].dtype == DType::kFloat32; }}},
    {"eye", {eye, [](const Call& call) { return Numbers::contains(call.outputs[0].dtype); }}},
    {"diag", {diag, pads_with_zero}},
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
