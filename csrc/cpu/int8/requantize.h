// Turns integer sums into a result, which is float32 or is int8 again.
#pragma once

#include "cpu/elementwise/map.h"
#include "runtime/kernel.h"

namespace sampan::int8 {

enum class Rounding { kNone, kToEven, kAwayFromZero };

// The steps after the sums, as `sampan.nn.ops.int8` defines them. The last axis has the channels.
class Requantization {
 public:
  // The steps form a long chain, so this many rows go through each together to hide its latency.
  static constexpr int kRows = 4;

  static bool accepts(const Call& call);

  // From the arguments that the products and the convolution have in common.
  explicit Requantization(const Call& call);

  // Writes a block of the result, whose rows are `stride` apart in `sums` and fill whole vectors.
  // It may overwrite `sums`.
  void apply(int32_t* sums, int64_t stride, int64_t top, int64_t left, int64_t height,
             int64_t width) const;

 private:
  Array scale_, shift_, residual_, out_scale_, out_shift_, result_;
  float high_;
  bool is_relu_, is_hardswish_;
  MapLoop activation_;  // One that does not fit the registers.
  Rounding rounding_;
};

}  // namespace sampan::int8
