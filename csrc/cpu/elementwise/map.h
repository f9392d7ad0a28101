// Applies a function to each element of broadcast inputs.
//
// One untemplated routine deals with layouts and threads, and cuts the work into blocks. So an op
// compiles to a single small loop.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <utility>

#include "cpu/simd/simd.h"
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

// Runs `loop` on blocks that cover `output`, which is contiguous.
void for_each_block(std::span<const Array> inputs, const Array& output, int64_t grain, MapLoop loop,
                    const void* function);

namespace detail {

template <class Function, size_t... kInput>
void map_vectors(const MapBlock& shared, const void* erased) {
  // Local copies, which the stores below cannot alias.
  const MapBlock block = shared;
  const Function function = *static_cast<const Function*>(erased);
  float* out = static_cast<float*>(block.output);
  // A row's last vector spills into the next row, which is faster than storing part of it. That
  // would spoil an input that is also the output.
  const bool is_in_place = ((block.inputs[kInput].first == out) || ...);
  const float* const spill_limit = is_in_place ? out : out + block.rows * block.length;
  // A repeated value is read from a vector of its own, at an offset that is masked to zero.
  const int64_t masks[] = {(block.inputs[kInput].is_repeated ? 0 : -1)...};
  float repeated[sizeof...(kInput)][kLanes];

  for (int64_t row = 0; row < block.rows; ++row, out += block.length) {
    const auto start = [&](size_t i) -> const float* {
      const float* first =
          static_cast<const float*>(block.inputs[i].first) + row * block.inputs[i].row_stride;
      if (masks[i]) return first;
      store(repeated[i], splat(*first));
      return repeated[i];
    };
    const float* const in[] = {start(kInput)...};
    int64_t at = 0;
    for (; at + kLanes <= block.length; at += kLanes) {
      store(out + at, function(load(in[kInput] + (at & masks[kInput]))...));
    }
    if (const int64_t rest = block.length - at; rest > 0) {
      const Vec last = function(load(in[kInput] + (at & masks[kInput]), rest)...);
      store(out + at, last, spill_limit - (out + at) >= kLanes ? kLanes : rest);
    }
  }
}

// One input of `map_scalars`, read as dense runs of at most kRun elements.
template <class T>
class Runs {
 public:
  static constexpr int64_t kRun = 256;

  explicit Runs(const MapBlock::Input& input) : input_(input) {}

  const T* at(int64_t row, int64_t column, int64_t length) {
    const T* first = static_cast<const T*>(input_.first) + row * input_.row_stride;
    if (!input_.is_repeated) return first + column;
    if (column == 0 && (row == 0 || input_.row_stride != 0)) std::fill_n(repeated_, length, *first);
    return repeated_;
  }

 private:
  MapBlock::Input input_;
  T repeated_[kRun];
};

template <class Function, class Out, class... In>
void map_run(Out* __restrict out, int64_t length, const In*... in) {
  for (int64_t i = 0; i < length; ++i) out[i] = Function{}(in[i]...);
}

template <class Function, class Out, class... In>
void map_scalars(const MapBlock& block, const void*) {
  [&]<size_t... kInput>(std::index_sequence<kInput...>) {
    std::tuple<Runs<In>...> inputs(block.inputs[kInput]...);
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t at = 0; at < block.length; at += Runs<Out>::kRun) {
        const int64_t length = std::min(Runs<Out>::kRun, block.length - at);
        map_run<Function>(static_cast<Out*>(block.output) + row * block.length + at, length,
                          std::get<kInput>(inputs).at(row, at, length)...);
      }
    }
  }(std::index_sequence_for<In...>{});
}

}  // namespace detail

// Maps a function of N vectors over the first N inputs, all float32. Any may be the output.
template <size_t N, class Function>
void map(std::span<const Array> inputs, const Array& output, const Function& function,
         int64_t grain = kMemoryGrain) {
  static_assert(N <= kMaxMapInputs);
  [&]<size_t... kInput>(std::index_sequence<kInput...>) {
    for_each_block(inputs.first(N), output, grain, detail::map_vectors<Function, kInput...>,
                   &function);
  }(std::make_index_sequence<N>{});
}

template <size_t N, class Function>
void map(const Call& call, const Function& function, int64_t grain = kMemoryGrain) {
  map<N>(call.inputs, call.outputs[0], function, grain);
}

// The kernel of an op that needs nothing but its N inputs.
template <size_t N, int64_t kGrain = kMemoryGrain, class Function>
constexpr Kernel map_kernel(Function) {
  constexpr MapLoop loop = []<size_t... kInput>(std::index_sequence<kInput...>) {
    return detail::map_vectors<Function, kInput...>;
  }(std::make_index_sequence<N>{});
  Kernel kernel = in_place([](const Call& call) { map<N>(call, Function{}, kGrain); });
  kernel.map_loop = loop;
  return kernel;
}

// Maps a function of single elements of mixed types, and leaves vectorising it to the compiler.
template <class Out, class... In, class Function>
void map_scalars(const Call& call, Function) {
  static_assert(sizeof...(In) <= kMaxMapInputs && ((sizeof(In) <= sizeof(int64_t)) && ...));
  for_each_block(call.inputs, call.outputs[0], kMemoryGrain,
                 detail::map_scalars<Function, Out, In...>, nullptr);
}

}  // namespace sampan
