#include "cpu/elementwise/map_halves.h"

#include "cpu/half/bits.h"

namespace sampan {
namespace {

struct Steps {
  static void run(const MapBlock& block, const void* self) {
    static_cast<const Steps*>(self)->run_rows(block);
  }

  // A repeated value is read from a step of its own, and so is a row that is shorter than a step.
  void run_rows(const MapBlock& block) const {
    const int64_t length = block.length, whole = length / kHalfStep * kHalfStep;
    if (length < kHalfStep && block.rows > 1) {
      return for_each_tile(block, inputs, DType::kInt16, run, this);
    }
    uint16_t staged[kMaxMapInputs][kHalfStep] = {}, results[kHalfStep];
    const void *firsts[kMaxMapInputs], *lasts[kMaxMapInputs];
    int64_t masks[kMaxMapInputs];
    uint16_t* out = static_cast<uint16_t*>(block.output);
    for (int64_t row = 0; row < block.rows; ++row, out += length) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        const auto [data, row_stride, is_repeated] = block.inputs[i];
        const uint16_t* const first = static_cast<const uint16_t*>(data) + row * row_stride;
        if (is_repeated) std::fill_n(staged[i], kHalfStep, uint16_t{*first});
        if (!is_repeated && !whole) std::copy_n(first, length, staged[i]);
        firsts[i] = is_repeated ? staged[i] : first, masks[i] = is_repeated ? 0 : -1;
        lasts[i] = is_repeated || !whole ? staged[i] : first + length - kHalfStep;
      }
      // The last step overlaps the one before. It goes first, as an input may be the output.
      if (whole < length) loop(lasts, masks, results, kHalfStep, function);
      if (!whole) return void(std::copy_n(results, length, out));
      loop(firsts, masks, out, whole, function);
      if (whole < length) std::memcpy(out + length - kHalfStep, results, sizeof results);
    }
  }

  std::span<const Array> inputs;
  HalfLoop loop;
  const void* function;
};

}  // namespace

bool for_each_half_step(std::span<const Array> inputs, const Array& output, HalfLoop loop,
                        const void* function) {
  if (!all_have_dtype(inputs, output.dtype)) return false;
  const InputBits bits(inputs);
  const Steps steps{bits, loop, function};
  for_each_block(bits, as_bits(output), kMemoryGrain, Steps::run, &steps);
  return true;
}

}  // namespace sampan
