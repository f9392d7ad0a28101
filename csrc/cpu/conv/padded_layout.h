#pragma once

#include <vector>

#include "cpu/conv/correlation.h"

namespace sampan {

// Where the elements of an image's channels lie once they are padded, so that a tap of any window
// is at the sum of two offsets: the window's and the tap's.
class PaddedLayout {
 public:
  // With `splits_columns`, columns are kept apart by their phase: the remainder modulo the stride.
  // Then a tap of neighbouring windows is contiguous.
  PaddedLayout(const Correlation& problem, bool splits_columns);

  // The floats that a channel takes, with room for a whole vector to start at any element.
  int64_t plane_size() const { return plane_size_; }
  int64_t window_offset(int64_t depth, int64_t row, int64_t column) const;
  // For each (channel, tap) of a group.
  std::vector<int64_t> tap_offsets() const;

  // Copies a channel of `x` into a plane whose padding is zero already.
  void fill(const float* channel, float* plane) const;

 private:
  int64_t offset(int64_t depth, int64_t row, int64_t column) const;

  const Correlation& problem_;
  int64_t phases_, row_size_, slice_size_, phase_size_, plane_size_;
};

}  // namespace sampan
