// Which elements dropout keeps: a hash of each one's position. The op's body computes the same
// bits.
#pragma once

#include "cpu/simd/simd.h"
#include "runtime/array.h"

namespace sampan {

class DropoutMask {
 public:
  DropoutMask(const Array& key, double p)
      : seed_(mix64(mix64(key.data<uint64_t>()[0]) ^ key.data<uint64_t>()[key.strides[0]])),
        threshold_(static_cast<int32_t>(p * (1 << 24))) {}

  // Whether each of the elements from `position` on is kept.
  IntVec keeps(int64_t position) const {
    const Bits first =
        std::bit_cast<Bits>(lane_indices()) + static_cast<uint32_t>(seed_ + position);
    const Bits bits = mix32(mix32(first) ^ static_cast<uint32_t>(seed_ >> 32));
    return std::bit_cast<IntVec>(bits >> 8) >= threshold_;
  }

 private:
  using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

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
  int32_t threshold_;
};

}  // namespace sampan
