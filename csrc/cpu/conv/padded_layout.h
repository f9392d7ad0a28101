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
  // For each (channel, tap) of a group. The windows of `slides` lie within the problem's.
  std::vector<int64_t> tap_offsets(const std::array<Slide, 3>& slides) const;
  std::vector<int64_t> tap_offsets() const { return tap_offsets(problem_.slides); }

  // Copies a channel of `x` into a plane whose padding is zero already. The plane may be a band
  // of a taller one of depth 1, whose windows start at the row `top` of the result.
  void fill(const float* channel, float* plane, int64_t top = 0) const;
  // Zeroes the rows of such a band that lie above or below `x`.
  void clear_margins(float* plane, int64_t top) const;

 private:
  int64_t offset(int64_t depth, int64_t row, int64_t column) const;

  const Correlation& problem_;
  int64_t phases_, row_size_, slice_size_, phase_size_, plane_size_;
};

}  // namespace sampan
