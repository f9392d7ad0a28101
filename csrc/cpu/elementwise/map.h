// Applies a function to each element of broadcast inputs.
//
// One untemplated routine deals with layouts, half precision and threads, and cuts the work into
// blocks. So an op compiles to a single small loop for each type that it computes in.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "cpu/dtypes.h"
#include "cpu/elementwise/lookup.h"
#include "cpu/elementwise/map_halves.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {

inline constexpr size_t kMaxMapInputs = 4;

// Elements that a thread needs when each costs a transcendental function.
inline constexpr int64_t kComputeGrain = kMemoryGrain / 4;

// Rows that are adjacent in the output. An input's row is dense, or one value repeated.
struct MapBlock {
  struct Input {
    const void* first;
    int64_t row_stride;
    bool is_repeated;
  };
  std::array<Input, kMaxMapInputs> inputs;
  void* output;
  int64_t rows, length;
};

using MapLoop = void (*)(const MapBlock&, const void* function);

// Whether, once broadcast to `shape`, each row of `input` is dense or repeats a value.
bool has_plain_rows(const Array& input, const Dims& shape);

// Runs `loop` on blocks that cover `output`, which is contiguous. It sees half precision as
// float32.
void for_each_block(std::span<const Array> inputs, const Array& output, int64_t grain, MapLoop loop,
                    const void* function);

// The same, with blocks of a single row in which every input is dense.
void for_each_dense_block(std::span<const Array> inputs, const Array& output, int64_t grain,
                          MapLoop loop, const void* function);

// Runs `loop` on the rows of `block`, joined into dense tiles.
void for_each_tile(const MapBlock& block, std::span<const Array> inputs, DType output, MapLoop loop,
                   const void* function);

namespace detail {

// The lanes past a row's end hold 1, at which no function is slow or fails.
template <class T, int64_t kGrain, class Function, size_t... kInput>
[[gnu::flatten]] void map_vectors(const MapBlock& shared, const void* erased) {
  constexpr int kWidth = kLanesOf<T>;
  // Local copies, which the stores below cannot alias.
  const MapBlock block = shared;
  const Function function = *static_cast<const Function*>(erased);
  T* out = static_cast<T*>(block.output);
  // A row's last vector spills into the next row, which is faster than storing part of it. That
  // would spoil an input that is also the output.
  const bool is_in_place = ((block.inputs[kInput].first == out) || ...);
  const T* const spill_limit = is_in_place ? out : out + block.rows * block.length;
  // A repeated value is read from a vector of its own, at an offset that is masked to zero.
  const int64_t masks[] = {(block.inputs[kInput].is_repeated ? 0 : -1)...};
  T repeated[sizeof...(kInput)][kWidth];

  for (int64_t row = 0; row < block.rows; ++row, out += block.length) {
    const auto start = [&](size_t i) -> const T* {
      const T* first =
          static_cast<const T*>(block.inputs[i].first) + row * block.inputs[i].row_stride;
      if (masks[i]) return first;
      store(repeated[i], splat<Vector<T>>(*first));
      return repeated[i];
    };
    const T* const in[] = {start(kInput)...};
    int64_t at = 0;
    // A costly function hides the tests of the loop after this one, and is compiled only once.
    if constexpr (kGrain >= kMemoryGrain) {
      for (; at + kWidth <= block.length; at += kWidth) {
        store(out + at, function(load(in[kInput] + (at & masks[kInput]))...));
      }
    }
    for (; at < block.length; at += kWidth) {
      const int64_t lanes = std::min<int64_t>(kWidth, block.length - at);
      const Vector<T> value = function(load(in[kInput] + (at & masks[kInput]), lanes, T{1})...);
      store(out + at, value, spill_limit - (out + at) >= kWidth ? kWidth : lanes);
      if (kGrain >= kMemoryGrain) break;
    }
  }
}

template <size_t N, class T, int64_t kGrain, class Function>
inline constexpr MapLoop kMapLoop = []<size_t... kInput>(std::index_sequence<kInput...>) {
  static_assert(N <= kMaxMapInputs);
  return map_vectors<T, kGrain, Function, kInput...>;
}(std::make_index_sequence<N>{});

template <class Types>
inline constexpr bool kHasFloat = false;
template <class... T>
inline constexpr bool kHasFloat<Types<T...>> = (std::is_same_v<T, float> || ...);

template <class Function, class Out, class... In>
void map_run(Out* __restrict out, int64_t length, const In*... in) {
  for (int64_t i = 0; i < length; ++i) out[i] = Function{}(in[i]...);
}

template <class Function, class Out, class... In>
void map_scalars(const MapBlock& block, const void*) {
  [&]<size_t... kInput>(std::index_sequence<kInput...>) {
    map_run<Function>(static_cast<Out*>(block.output), block.length,
                      static_cast<const In*>(block.inputs[kInput].first)...);
  }(std::index_sequence_for<In...>{});
}

// Returns false, having done nothing, if the function or the operands do not suit a table.
template <size_t N, class Types, int64_t kGrain, class Function>
bool map_by_table(std::span<const Array> inputs, const Array& output, const Function& function) {
  if constexpr (kGrain < kMemoryGrain && kHasFloat<Types> && kArgumentOf<N, Function> >= 0) {
    constexpr size_t kSize = std::is_empty_v<Function> ? 0 : sizeof function;
    return is_half(output.dtype) && look_up(inputs.first(N), output,
                                            {kMapLoop<N, float, kGrain, Function>, &function, kSize,
                                             kArgumentOf<N, Function>});
  }
  return false;
}

}  // namespace detail

// Maps a function of N vectors over the first N inputs, any of which may be the output. All are
// computed in the same one of `Types`.
template <size_t N, class Types = Float32, int64_t kGrain = kMemoryGrain, class Function>
void map(std::span<const Array> inputs, const Array& output, const Function& function) {
  if constexpr (kGrain >= kMemoryGrain && detail::kHasFloat<Types>) {
    const HalfLoop narrow = output.dtype == DType::kFloat16
                                ? detail::kHalfLoop<N, Float16, Function>
                                : detail::kHalfLoop<N, BFloat16, Function>;
    if (is_half(output.dtype) && for_each_half_step(inputs.first(N), output, narrow, &function))
      return;
  }
  // What a function captures may be a reference, which says nothing of its results.
  if (std::is_empty_v<Function> &&
      detail::map_by_table<N, Types, kGrain>(inputs, output, function)) {
    return;
  }
  MapLoop loop = nullptr;
  Types::visit(output.dtype, [&]<class T> { loop = detail::kMapLoop<N, T, kGrain, Function>; });
  for_each_block(inputs.first(N), output, kGrain, loop, &function);
}

template <size_t N, class Types = Float32, int64_t kGrain = kMemoryGrain, class Function>
void map(const Call& call, const Function& function) {
  map<N, Types, kGrain>(call.inputs, call.outputs[0], function);
}

// The kernel of an op that needs nothing but its N inputs. `Types` includes float32.
template <size_t N, class Types = Float32, int64_t kGrain = kMemoryGrain, class Function>
constexpr Kernel map_kernel(Function) {
  const auto run = [](const Call& call) { map<N, Types, kGrain>(call, Function{}); };
  Kernel kernel = in_place(run, Types::all_operands);
  kernel.map_loop = detail::kMapLoop<N, float, kGrain, Function>;
  return kernel;
}

template <size_t N, class Types = Floats, class Function>
constexpr Kernel transcendental(Function function) {
  return map_kernel<N, Types, kComputeGrain>(function);
}

// The kernel of an op with attributes, from which `Make` makes a function that captures values.
template <size_t N, class Types = Float32, int64_t kGrain = kMemoryGrain, class Make>
constexpr Kernel parametric_kernel(Make) {
  const auto run = [](const Call& call) {
    const auto function = Make{}(call.attributes);
    if (detail::map_by_table<N, Types, kGrain>(call.inputs, call.outputs[0], function)) return;
    map<N, Types, kGrain>(call, function);
  };
  return in_place(run, Types::all_operands);
}

// Maps a function of single elements of mixed types, and leaves vectorizing it to the compiler.
template <class Out, class... In, class Function>
void map_scalars(const Call& call, Function) {
  static_assert(sizeof...(In) <= kMaxMapInputs && ((sizeof(In) <= sizeof(int64_t)) && ...));
  for_each_dense_block(call.inputs, call.outputs[0], kMemoryGrain,
                       detail::map_scalars<Function, Out, In...>, nullptr);
}

// The kernel that does so when the operands have exactly these types.
template <class Out, class... In, class Function>
constexpr Kernel scalar_kernel(Function) {
  const auto accepts = [](const Call& call) {
    size_t i = 0;
    return call.outputs[0].dtype == kDTypeOf<Out> &&
           ((call.inputs[i++].dtype == kDTypeOf<In>) && ...);
  };
  return {[](const Call& call) { map_scalars<Out, In...>(call, Function{}); }, accepts};
}

}  // namespace sampan
