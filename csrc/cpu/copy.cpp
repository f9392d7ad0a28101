// Moves elements between any two layouts.
#include "cpu/copy.h"

#include <algorithm>
#include <cstring>

#include "cpu/strided_loop.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

template <class T>
void copy_elements(const Array& source, const Array& target) {
  const StridedLoop<2> loop(target.shape, {source.strides, target.strides});
  const int64_t from_step = loop.strides(0)[0], to_step = loop.strides(0)[1];
  loop.run_parallel(kMemoryGrain, [&](const auto& offsets, int64_t length) {
    const T* from = source.data<T>() + offsets[0];
    T* to = target.data<T>() + offsets[1];
    if (from_step == 1 && to_step == 1) {
      std::memcpy(to, from, length * sizeof(T));
    } else if (from_step == 0 && to_step == 1) {
      std::fill_n(to, length, *from);
    } else {
      for (int64_t i = 0; i < length; ++i) to[i * to_step] = from[i * from_step];
    }
  });
}

void copy_to_output(const Call& call) { copy(call.inputs[0], call.outputs[0]); }

void overwrite(const Call& call) {
  const Array &target = call.inputs[0], &value = call.inputs[1];
  // The value may be another view of the memory being written.
  const bool may_overlap =
      value.storage == target.storage || value.storage->lender || target.storage->lender;
  copy(may_overlap ? clone(value) : value, target);
}

void concat(const Call& call) {
  const int64_t axis = call.attributes.integer("axis");
  int64_t start = 0;
  for (const Array& part : call.inputs) {
    copy(part, call.outputs[0].narrowed(axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
}

void split(const Call& call) {
  const int64_t axis = call.attributes.integer("axis");
  int64_t start = 0;
  for (const Array& part : call.outputs) {
    copy(call.inputs[0].narrowed(axis, start, part.shape[axis]), part);
    start += part.shape[axis];
  }
}

const Registration kRegistrations[] = {
    {"clone", {copy_to_output, any_dtype}}, {"expand", {copy_to_output, any_dtype}},
    {"overwrite", {overwrite, any_dtype}},  {"concat", {concat, any_dtype}},
    {"split", {split, any_dtype}},          {"split_like", {split, any_dtype}},
};

}  // namespace

void copy(const Array& source, const Array& target) {
  if (target.numel() == 0) return;
  const Array spread = source.broadcast_to(target.shape);
  switch (item_size(target.dtype)) {
    case 1:
      return copy_elements<uint8_t>(spread, target);
    case 2:
      return copy_elements<uint16_t>(spread, target);
    case 4:
      return copy_elements<float>(spread, target);
    case 8:
      return copy_elements<std::array<uint32_t, 2>>(spread, target);
    default:
      return copy_elements<std::array<uint64_t, 2>>(spread, target);
  }
}

void fill_zero(const Array& target) { copy(Array::shared_zeros({}, target.dtype), target); }

Array clone(const Array& array) {
  Array result = Array::empty(array.shape, array.dtype);
  copy(array, result);
  return result;
}

}  // namespace sampan
