// Maps a cheap function over half precision in registers. Converting through buffers would cost as
// much again as such a function does.
#pragma once

#include <array>
#include <span>

#include "cpu/simd/half.h"
#include "runtime/array.h"

namespace sampan {

// Elements of a step: one vector of half precision, which is two of float32.
inline constexpr int64_t kHalfStep = 2 * kLanes;

// Maps whole steps. An input is read at offsets that its mask may turn to zero.
using HalfLoop = void (*)(const void* const* inputs, const int64_t* masks, void* output,
                          int64_t count, const void* function);

// Runs `loop` over `output`. Returns false, having done nothing, if an input has another dtype.
bool for_each_half_step(std::span<const Array> inputs, const Array& output, HalfLoop loop,
                        const void* function);

namespace detail {

inline std::array<Vec, 2> load_step(const Float16* x) { return {load(x), load(x + kLanes)}; }

inline void store_step(Float16* y, Vec first, Vec second) {
  store(y, first), store(y + kLanes, second);
}

// The even and the odd elements, which keep their lanes.
inline std::array<Vec, 2> load_step(const BFloat16* x) {
  Words pairs;
  std::memcpy(&pairs, x, sizeof pairs);
  return {std::bit_cast<Vec>(pairs << 16), std::bit_cast<Vec>(pairs & 0xffff0000)};
}

// A NaN that arithmetic makes from bfloat16 has no low bits, so rounding leaves it alone.
inline void store_step(BFloat16* y, Vec even, Vec odd) {
  using Shorts = Vector<uint16_t>;
  const auto merged = [](Words first, Words second) {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> Shorts {
      return __builtin_shufflevector(Shorts(first), Shorts(second),
                                     kLane + kLane % 2 * kHalfStep...);
    }(std::make_integer_sequence<int, kHalfStep>{});
  };
  const Words a = std::bit_cast<Words>(even), b = std::bit_cast<Words>(odd);
  const Shorts upper = merged(a >> 16, b), lower = merged(a, b << 16);
  const Shorts rounded = upper - Shorts(Vector<int16_t>((lower | (upper & 1)) ^ 0x8000) > 0);
  std::memcpy(y, &rounded, sizeof rounded);
}

template <Half T, class Function, size_t... kInput>
[[gnu::flatten]] void map_halves(const void* const* inputs, const int64_t* shared_masks,
                                 void* output, int64_t count, const void* erased) {
  // Local copies, which the stores below cannot alias.
  const Function function = *static_cast<const Function*>(erased);
  const T* const in[] = {static_cast<const T*>(inputs[kInput])...};
  const int64_t masks[] = {shared_masks[kInput]...};
  for (int64_t at = 0; at < count; at += kHalfStep) {
    const std::array<Vec, 2> x[] = {load_step(in[kInput] + (at & masks[kInput]))...};
    store_step(static_cast<T*>(output) + at, function(x[kInput][0]...), function(x[kInput][1]...));
  }
}

template <size_t N, Half T, class Function>
inline constexpr HalfLoop kHalfLoop = []<size_t... kInput>(std::index_sequence<kInput...>) {
  return map_halves<T, Function, kInput...>;
}(std::make_index_sequence<N>{});

}  // namespace detail
}  // namespace sampan
