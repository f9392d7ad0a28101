// The commonest cheap ops on half precision, converted in registers. Any other op converts through
// buffers, which costs about as much as one of these does altogether.
#include <functional>

#include "cpu/elementwise/map.h"
#include "cpu/elementwise/relu.h"

namespace sampan {
namespace {

template <Half T, class Function, size_t... kInput>
void map_halves(const MapBlock& shared, const void*) {
  const MapBlock block = shared;
  T* out = static_cast<T*>(block.output);
  for (int64_t row = 0; row < block.rows; ++row, out += block.length) {
    const T* const in[] = {static_cast<const T*>(block.inputs[kInput].first) +
                           row * block.inputs[kInput].row_stride...};
    const bool is_repeated[] = {block.inputs[kInput].is_repeated...};
    const Vec first[] = {splat(load(in[kInput], 1)[0])...};
    for_each_vector(block.length, [&](int64_t at, auto lanes) __attribute__((always_inline)) {
      const Vec value =
          Function{}((is_repeated[kInput] ? first[kInput] : load(in[kInput] + at, lanes))...);
      store(out + at, value, lanes);
    });
  }
}

Array as_bits(Array array) {
  array.dtype = DType::kInt16;
  return array;
}

template <class Function, size_t... kInput>
void run(const Call& call) {
  const Array& out = call.outputs[0];
  // A number that half precision cannot hold arrives as float32.
  if (((call.inputs[kInput].dtype != out.dtype) || ...))
    return map<sizeof...(kInput)>(call, Function{});
  for_each_block(std::array{as_bits(call.inputs[kInput])...}, as_bits(out), kMemoryGrain,
                 out.dtype == DType::kFloat16 ? map_halves<Float16, Function, kInput...>
                                              : map_halves<BFloat16, Function, kInput...>,
                 nullptr);
}

bool accepts(const Call& call) {
  return is_half(call.outputs[0].dtype) && Float32::all_operands(call);
}

template <size_t... kInput, class Function>
constexpr Kernel half_kernel(Function) {
  return in_place(run<Function, kInput...>, accepts);
}

constexpr int kPriority = 1;

const Registration kRegistrations[] = {
    {"add", half_kernel<0, 1>(std::plus<>{}), kPriority},
    {"subtract", half_kernel<0, 1>(std::minus<>{}), kPriority},
    {"multiply", half_kernel<0, 1>(std::multiplies<>{}), kPriority},
    {"divide", half_kernel<0, 1>(std::divides<>{}), kPriority},
    {"relu", half_kernel<0>(relu), kPriority},
    {"relu_grad", half_kernel<0, 1>([](Vec grad, Vec out) { return out > 0 ? grad : Vec{}; }),
     kPriority},
};

}  // namespace
}  // namespace sampan
