// Maps a cheap function over half precision in registers. Converting through buffers would cost as
// much again as such a function does.
#pragma once

#include <array>
#include <span>

#include "cpu/half/steps.h"
#include "runtime/array.h"

namespace sampan {

// Maps whole steps. An input is read at offsets that its mask may turn to zero.
using HalfLoop = void (*)(const void* const* inputs, const int64_t* masks, void* output,
                          int64_t count, const void* function);

// Runs `loop` over `output`. Returns false, having done nothing, if an input has another dtype.
bool for_each_half_step(std::span<const Array> inputs, const Array& output, HalfLoop loop,
                        const void* function);

namespace detail {

template <Half T, class Function, size_t... kInput>
[[gnu::flatten]] void map_halves(const void* const* inputs, const int64_t* shared_masks,
                                 void* output, int64_t count, const void* erased) {
  // Local copies, which the stores below cannot alias.
  const Function function = *static_cast<const Function*>(erased);
  const T* const in[] = {static_cast<const T*>(inputs[kInput])...};
  const int64_t masks[] = {shared_masks[kInput]...};
  const auto compute = [&](int64_t at) {
    const std::array<Vec, 2> x[] = {load_step(in[kInput] + (at & masks[kInput]))...};
    return std::array{function(x[kInput][0]...), function(x[kInput][1]...)};
  };
  for_each_step<T>(count, compute, [=](int64_t at, Vec first, Vec second) {
    store_step(static_cast<T*>(output) + at, first, second);
  });
}

template <size_t N, Half T, class Function>
inline constexpr HalfLoop kHalfLoop = []<size_t... kInput>(std::index_sequence<kInput...>) {
  return map_halves<T, Function, kInput...>;
}(std::make_index_sequence<N>{});

}  // namespace detail
}  // namespace sampan
