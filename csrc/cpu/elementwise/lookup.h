// Half precision has only 65,536 values, so a table of them all beats computing a costly function.
// The float32 loop fills it, and the results are those that it would give.
#pragma once

#include <span>

#include "cpu/simd/simd.h"
#include "runtime/array.h"

namespace sampan {

struct MapBlock;

// A function of the input `kArgument`, times the one or two others, as most gradients are.
template <class Curve, size_t kArgument = 1>
struct Scaled {
  template <class V>
  V operator()(V first, V second, auto... third) const {
    return ((kArgument ? first : second) * ... * third) * curve(kArgument ? second : first);
  }

  [[no_unique_address]] Curve curve;
};

template <size_t kArgument = 1, class Curve>
constexpr Scaled<Curve, kArgument> scaled(Curve curve) {
  return {curve};
}

// A function of one input, or a Scaled one. Its loop and its bytes identify its table, so it must
// not refer to anything.
struct Tabulated {
  void (*loop)(const MapBlock&, const void* function);
  const void* function;
  size_t size, argument;
};

// Returns false, having done nothing, unless the operands are large and of one half-precision type.
bool look_up(std::span<const Array> inputs, const Array& output, const Tabulated& function);

namespace detail {

// The position of the input that a function of N has a table for, or -1.
template <size_t N, class Function>
inline constexpr int kArgumentOf = N == 1 ? 0 : -1;
template <size_t N, class Curve, size_t kArgument>
inline constexpr int kArgumentOf<N, Scaled<Curve, kArgument>> = kArgument;

}  // namespace detail
}  // namespace sampan
