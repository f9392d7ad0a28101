#include "cpu/elementwise/map_halves.h"

#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

struct Steps {
  static void run(const MapBlock& block, const void* self) {
    static_cast<const Steps*>(self)->run_rows(block);
  }

  // A repeated value, and the end of a row that is no whole step, are read from a step of their
  // own.
  void run_rows(const MapBlock& block) const {
    const int64_t rest = block.length % kHalfStep, whole = block.length - rest;
    uint16_t staged[kMaxMapInputs][kHalfStep] = {}, results[kHalfStep];
    const void* firsts[kMaxMapInputs];
    int64_t masks[kMaxMapInputs];
    uint16_t* out = static_cast<uint16_t*>(block.output);
    for (int64_t row = 0; row < block.rows; ++row, out += block.length) {
      for (size_t i = 0; i < input_count; ++i) {
        const auto [data, row_stride, is_repeated] = block.inputs[i];
        const uint16_t* const first = static_cast<const uint16_t*>(data) + row * row_stride;
        if (is_repeated) std::fill_n(staged[i], kHalfStep, uint16_t{*first});
        if (!is_repeated && rest) std::copy_n(first + whole, rest, staged[i]);
        firsts[i] = is_repeated ? staged[i] : first, masks[i] = is_repeated ? 0 : -1;
      }
      loop(firsts, masks, out, whole, function);
      if (!rest) continue;
      std::ranges::copy(staged, firsts);
      loop(firsts, masks, results, kHalfStep, function);
      std::copy_n(results, rest, out + whole);
    }
  }

  size_t input_count;
  HalfLoop loop;
  const void* function;
};

Array as_bits(Array array) {
  array.dtype = DType::kInt16;
  return array;
}

}  // namespace

bool for_each_half_step(std::span<const Array> inputs, const Array& output, HalfLoop loop,
                        const void* function) {
  std::array<Array, kMaxMapInputs> bits;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A number that half precision cannot hold arrives as float32.
    if (inputs[i].dtype != output.dtype) return false;
    bits[i] = as_bits(inputs[i]);
  }
  const Steps steps{inputs.size(), loop, function};
  for_each_block(std::span(bits).first(inputs.size()), as_bits(output), kMemoryGrain, Steps::run,
                 &steps);
  return true;
}

}  // namespace sampan
