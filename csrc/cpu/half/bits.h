// Half precision as int16, for the ops that need no arithmetic.
#pragma once

#include "cpu/elementwise/map.h"

namespace sampan {

// A number that half precision cannot hold arrives as float32, so operands may differ.
inline bool all_have_dtype(std::span<const Array> arrays, DType dtype) {
  return std::ranges::all_of(arrays, [=](const Array& array) { return array.dtype == dtype; });
}

inline Array as_bits(Array array) {
  if (is_half(array.dtype)) array.dtype = DType::kInt16;
  return array;
}

class InputBits {
 public:
  explicit InputBits(std::span<const Array> inputs) : count_(inputs.size()) {
    std::ranges::transform(inputs, arrays_.begin(), as_bits);
  }
  operator std::span<const Array>() const { return {arrays_.data(), count_}; }

 private:
  std::array<Array, kMaxMapInputs> arrays_;
  size_t count_;
};

// `map_scalars` for a function of those bits.
template <class Out, class... In, class Function>
void map_bits(const Call& call, Function function) {
  Array output = as_bits(call.outputs[0]);
  map_scalars<Out, In...>({InputBits(call.inputs), {&output, 1}, call.attributes}, function);
}

// Magnitudes are in the order of their bits, and NaN lies beyond infinity.
template <Half T>
inline constexpr int16_t kInfinityBits = std::is_same_v<T, Float16> ? 0x7c00 : 0x7f80;
inline int16_t infinity_bits(DType dtype) {
  return dtype == DType::kFloat16 ? kInfinityBits<Float16> : kInfinityBits<BFloat16>;
}
inline int16_t magnitude_bits(int16_t x) { return x & INT16_MAX; }

}  // namespace sampan
