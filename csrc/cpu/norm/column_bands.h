// Sweeps over the channels of a matrix that has them last, in the order of its memory.
//
// A sweep down whole columns would fetch each cache line again for every vector in it, and in an
// order that the processor does not foresee.
#pragma once

#include "cpu/axis.h"
#include "cpu/groups.h"

namespace sampan {

// The columns of [outer, channels], cut into bands of rows. The cuts depend only on the shape, so
// sums do not depend on the number of threads.
class ColumnBands {
 public:
  explicit ColumnBands(const AroundAxis& shape)
      : rows_(shape.outer),
        channels_(shape.length),
        height_(std::clamp<int64_t>(1024 / channels_, 4, kBlockVectors)),
        bands_(ceil_div(rows_, kSteps * height_)) {}

  // Calls `body(columns)` in parallel, for a few rows of each vector of channels at a time.
  void each(const auto& body) const {
    each_numbered([body](int64_t, const Columns& columns) { body(columns); });
  }

  // Calls `finish(columns, totals)` for each vector of channels, with the totals of the two vectors
  // that `sums_of(columns)` returns for its rows.
  void total(const auto& sums_of, const auto& finish) const {
    const int64_t pitch = round_up(channels_, 16), size = bands_ * pitch;
    const Scratch<> parts(2 * size);
    std::fill_n(parts.data(), 2 * size, 0.0f);
    each_numbered([=, all = parts.data()](int64_t band, const Columns& columns) {
      const auto [first, second] = sums_of(columns);
      float* const part = all + band * pitch + columns.index;
      store(part, load(part) + first), store(part + size, load(part + size) + second);
    });
    for_each_column(1, bands_, channels_, [=, all = parts.data()](Columns columns) {
      columns.stride = pitch;
      finish(columns, sums<2>(columns, [=](int64_t i, int64_t lanes) {
               return std::array{load(all + i, lanes), load(all + size + i, lanes)};
             }));
    });
  }

 private:
  // A band is so many steps of `height_` rows. More long rows than that could fall into one set of
  // the first-level cache.
  static constexpr int64_t kSteps = 8;

  void each_numbered(const auto& body) const {
    const int64_t rows = rows_, channels = channels_, height = height_;
    // A few long rows are also divided among the threads, by strips.
    constexpr int64_t kStrip = 1024;
    const int64_t strips = ceil_div(channels, kStrip), tall = kSteps * height;
    for_each_group(
        bands_ * strips, std::min(tall, rows) * std::min(channels, kStrip),
        [](int64_t piece) { return piece; },
        [=](int64_t piece) {
          const int64_t band = piece / strips, left = piece % strips * kStrip,
                        right = std::min(left + kStrip, channels);
          for (int64_t top = band * tall; top < std::min(band * tall + tall, rows); top += height) {
            for (int64_t column = left; column < right; column += kLanes) {
              body(band, Columns{column, top * channels + column,
                                 std::min<int64_t>(kLanes, right - column),
                                 std::min(height, rows - top), channels});
            }
          }
        });
  }

  const int64_t rows_, channels_, height_, bands_;
};

}  // namespace sampan
