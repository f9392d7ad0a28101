// Dropout, and draws from the normal distribution.
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/dropout_mask.h"
#include "cpu/half/registers.h"
#include "cpu/random_bits.h"
#include "cpu/simd/trigonometry.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

template <class T>
void drop(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const DropoutMask mask(call.inputs[1], call.attributes.real("p"));
  const auto scale = static_cast<float>(call.attributes.real("scale"));
  parallel_for(input.numel(), kMemoryGrain / 2, [&](int64_t begin, int64_t end) {
    const T* x = input.data<T>() + begin;
    T* y = call.outputs[0].data<T>() + begin;
    store_parts<Ties::kToEven>(y, end - begin, [=](int64_t i, auto lanes) {
      return mask.keeps(begin + i, lane_offsets<T>(lanes)) ? load_wide(x + i, lanes) * scale
                                                           : Vec{};
    });
  });
}

void dropout(const Call& call) {
  const DType dtype = call.inputs[0].dtype;
  (dtype == DType::kFloat16 ? drop<Float16> : is_half(dtype) ? drop<BFloat16> : drop<float>)(call);
}

// Box and Muller's method. The first half of the elements takes the cosines, and the rest the
// sines.
void normal(const Call& call) {
  const RandomBits radii(call.inputs[0]), angles(call.inputs[0], 1);
  const float mean = call.attributes.real("mean"), deviation = call.attributes.real("std");
  const int64_t count = call.outputs[0].numel(), pairs = ceil_div(count, 2);
  float* out = call.outputs[0].data();
  parallel_for(pairs, kMemoryGrain / 8, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += kLanes) {
      const Vec share = (to_floats(std::bit_cast<IntVec>(radii(i) >> 1)) + 0.5f) * 0x1p-31f;
      const Vec radius = sqrt(-2 * log(share)) * deviation;
      // The two lowest bits choose the quadrant.
      const IntVec bits = std::bit_cast<IntVec>(angles(i));
      constexpr float kStep = std::numbers::pi / 2 * 0x1p-24;
      const auto [sine, cosine] = sin_cos<Vec>((to_floats(bits >> 8) + 0.5f) * kStep, bits & 3);
      const int64_t lanes = std::min<int64_t>(kLanes, end - i);
      store(out + i, mean + radius * cosine, lanes);
      store(out + pairs + i, mean + radius * sine, std::min(lanes, count - pairs - i));
    }
  });
}

// The shape's template is not read, whatever its dtype.
void widened_normal(const Call& call) {
  run_in_float32({call.inputs.first(1), call.outputs, call.attributes}, normal);
}

bool draws_float32(const Call& call) {
  return Float32::contains(call.outputs[0].dtype) && !call.attributes.is_none("mean");
}

const Registration kRegistrations[] = {
    {"dropout", {dropout, Float32::first_input}},
    {"normal", {widened_normal, draws_float32}},
};

}  // namespace
}  // namespace sampan
