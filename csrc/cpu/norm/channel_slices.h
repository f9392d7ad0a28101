// Sweeps over the channels of images in an order that keeps each image on one thread.
//
// Convolutions and activations divide a batch among threads by its images. A thread that took whole
// channels would fetch most of each from other cores' caches, and the next op would fetch it back.
#pragma once

#include <vector>

#include "cpu/axis.h"
#include "cpu/groups.h"

namespace sampan {

// Some neighbouring channels of [outer, channels, inner], each cut into slices along `outer`. The
// cuts depend only on the shape, so sums do not depend on the number of threads.
class ChannelSlices {
 public:
  // Calls `body(slices)` on sets of channels that a second sweep still finds in the cache.
  static void for_each_block(const AroundAxis& shape, const auto& body) {
    const int64_t fitting = std::max<int64_t>(kBlockFloats / (shape.outer * shape.inner), 1);
    // Few slices could not keep many threads busy without more channels.
    const int64_t needed = ceil_div(thread_count(), slices_of(shape));
    const int64_t blocks = ceil_div(shape.length, round_up(fitting, needed));
    for (int64_t i = 0; i < blocks; ++i) {
      body(ChannelSlices(shape, shape.length * i / blocks, shape.length * (i + 1) / blocks));
    }
  }

  // Calls `body(slice)` in parallel. A slice's index is its channel.
  void each(const auto& body) const {
    each_numbered([body](int64_t, const Runs& slice) { body(slice); });
  }

  // Returns for each channel the totals of the two vectors that `sums_of(slice)` returns.
  std::vector<std::array<double, 2>> totals(const auto& sums_of) const {
    std::vector<std::array<float, 2>> parts(slices_ * (end - begin));
    each_numbered([sums_of, part = parts.data()](int64_t number, const Runs& slice) {
      const auto [first, second] = sums_of(slice);
      part[number] = {first[0], second[0]};
    });
    std::vector<std::array<double, 2>> result(end - begin);
    for (auto part = parts.begin(); part != parts.end();) {
      for (auto& total : result) total[0] += (*part)[0], total[1] += (*part++)[1];
    }
    return result;
  }

  const int64_t begin, end;

 private:
  static constexpr int64_t kMostSlices = 8, kLeastSliceFloats = 1024;
  // 4 MiB of each operand, which a last-level cache holds.
  static constexpr int64_t kBlockFloats = 1 << 20;

  ChannelSlices(const AroundAxis& shape, int64_t begin, int64_t end)
      : begin(begin), end(end), shape_(shape), slices_(slices_of(shape)) {}

  static int64_t slices_of(const AroundAxis& shape) {
    const int64_t most = std::min(shape.outer * shape.inner / kLeastSliceFloats, shape.outer);
    return std::bit_floor<uint64_t>(std::clamp<int64_t>(most, 1, kMostSlices));
  }

  void each_numbered(const auto& body) const {
    const int64_t channels = end - begin, outer = shape_.outer, inner = shape_.inner;
    const int64_t slices = slices_, first = begin, stride = shape_.length * inner;
    for_each_group(
        slices * channels, outer * inner / slices, [](int64_t number) { return number; },
        [=](int64_t number) {
          const int64_t slice = number / channels, channel = first + number % channels;
          const int64_t top = outer * slice / slices, bottom = outer * (slice + 1) / slices;
          body(number, Runs{channel, top * stride + channel * inner, inner, bottom - top, stride});
        });
  }

  const AroundAxis shape_;
  const int64_t slices_;
};

}  // namespace sampan
