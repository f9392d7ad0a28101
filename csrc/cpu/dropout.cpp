// Dropout by a hash of each element's position. sampan/core/ops/dropout.py computes the same bits.
#include "cpu/copy.h"
#include "cpu/simd/simd.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

// SplitMix64's output function (Steele, Lea and Flood, 2014).
uint64_t mix64(uint64_t z) {
  z += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

// MurmurHash3's finaliser.
Bits mix32(Bits h) {
  h = (h ^ h >> 16) * 0x85EBCA6B;
  h = (h ^ h >> 13) * 0xC2B2AE35;
  return h ^ h >> 16;
}

void dropout(const Call& call) {
  const Array input = contiguous(call.inputs[0]), key = contiguous(call.inputs[1]);
  const uint64_t seed = mix64(mix64(key.data<uint64_t>()[0]) ^ key.data<uint64_t>()[1]);
  const auto threshold = static_cast<int32_t>(call.attributes.real("p") * (1 << 24));
  const auto scale = static_cast<float>(call.attributes.real("scale"));
  parallel_for(input.numel(), kMemoryGrain / 2, [&](int64_t begin, int64_t end) {
    const float* x = input.data() + begin;
    float* y = call.outputs[0].data() + begin;
    const Bits first = std::bit_cast<Bits>(lane_indices()) + static_cast<uint32_t>(seed + begin);
    const auto high = static_cast<uint32_t>(seed >> 32);
    for_each_vector(end - begin, [=](int64_t i, auto lanes) {
      const Bits bits = mix32(mix32(first + static_cast<uint32_t>(i)) ^ high);
      const IntVec kept = std::bit_cast<IntVec>(bits >> 8) >= threshold;
      store(y + i, kept ? load(x + i, lanes) * scale : Vec{}, lanes);
    });
  });
}

bool is_float32(const Call& call) { return call.inputs[0].dtype == DType::kFloat32; }

const Registration kRegistration{"dropout", {dropout, is_float32}};

}  // namespace
}  // namespace sampan
