// Random bits from a hash of each element's position, so that threads share no state.
// `random_bits` in sampan.core.ops.random computes the same ones.
#pragma once

#include "cpu/simd/vector_types.h"
#include "runtime/array.h"

namespace sampan {

class RandomBits {
 public:
  using Bits = Vector<uint32_t>;

  // A key has a sequence for each `stream`.
  explicit RandomBits(const Array& key, uint64_t stream = 0) {
    const uint64_t* words = key.data<uint64_t>();
    seed_ = mix64((mix64(words[0]) ^ words[key.strides[0]]) + stream);
  }

  // Those of the elements at `offsets` from `first`.
  Bits operator()(int64_t first, IntVec offsets = lane_indices()) const {
    const Bits counts = std::bit_cast<Bits>(offsets) + static_cast<uint32_t>(seed_ + first);
    return mix32(mix32(counts) ^ static_cast<uint32_t>(seed_ >> 32));
  }

 private:
  // SplitMix64's output function (Steele, Lea and Flood, 2014).
  static uint64_t mix64(uint64_t z) {
    z += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  // MurmurHash3's finalizer.
  static Bits mix32(Bits h) {
    h = (h ^ h >> 16) * 0x85EBCA6B;
    h = (h ^ h >> 13) * 0xC2B2AE35;
    return h ^ h >> 16;
  }

  uint64_t seed_;
};

}  // namespace sampan
