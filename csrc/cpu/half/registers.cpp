#include "cpu/half/registers.h"

#include "cpu/cast.h"
#include "cpu/copy.h"

namespace sampan {
namespace {

bool has_bit(unsigned bits, size_t position) { return bits >> position & 1; }

Array with_plain_nans(const Array& x) {
  if (!x || x.dtype != DType::kFloat32) return x;
  const Array dense = contiguous(x);
  const int64_t count = dense.numel();
  IntVec has_nan{};
  for_each_vector(count, [&, values = dense.data()](int64_t i, auto lanes) {
    has_nan |= load(values + i, lanes) != load(values + i, lanes);
  });
  if (!any(has_nan)) return dense;
  const Array plain = Array::empty(x.shape);
  std::transform(dense.data(), dense.data() + count, plain.data(), with_plain_nan);
  return plain;
}

}  // namespace

bool StoredOperands::share_dtype(const Call& call) const {
  const DType dtype = call.inputs[std::countr_zero(inputs)].dtype;
  const auto fit = [&](std::span<const Array> arrays, unsigned bits) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (has_bit(bits, i) && arrays[i].dtype != dtype) return false;
    }
    return true;
  };
  return fit(call.inputs, inputs) && fit(call.outputs, outputs);
}

void StoredOperands::run(const Call& call, void (*kernel)(const Call&)) const {
  const auto is_narrow = [](const Array& array) { return is_half(array.dtype); };
  if (std::ranges::none_of(call.inputs, is_narrow)) return run_in_float32(call, kernel);
  std::vector<Array> read(call.inputs.begin(), call.inputs.end());
  std::vector<Array> written(call.outputs.begin(), call.outputs.end());
  for (size_t i = 0; i < read.size(); ++i) {
    if (has_bit(inputs, i)) continue;
    read[i] = read[i].dtype == DType::kBFloat16 ? as_float32(read[i])
                                                : with_plain_nans(as_float32(read[i]));
  }
  for (size_t i = 0; i < written.size(); ++i) {
    if (!has_bit(outputs, i) && is_narrow(written[i])) written[i] = Array::empty(written[i].shape);
  }
  kernel({read, written, call.attributes});
  for (size_t i = 0; i < written.size(); ++i) {
    if (written[i].dtype != call.outputs[i].dtype) cast(written[i], call.outputs[i]);
  }
}

}  // namespace sampan
