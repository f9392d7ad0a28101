// Which elements dropout keeps.
#pragma once

#include "cpu/random_bits.h"

namespace sampan {

class DropoutMask {
 public:
  DropoutMask(const Array& key, double p)
      : bits_(key), threshold_(static_cast<int32_t>(p * (1 << 24))) {}

  // Whether each of the elements at `offsets` from `position` is kept.
  IntVec keeps(int64_t position, IntVec offsets = lane_indices()) const {
    return std::bit_cast<IntVec>(bits_(position, offsets) >> 8) >= threshold_;
  }

 private:
  RandomBits bits_;
  int32_t threshold_;
};

}  // namespace sampan
