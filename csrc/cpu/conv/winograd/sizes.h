// The sizes at which a dense 3x3 convolution takes Winograd's method. The quantizer asks too.
#pragma once

#include <algorithm>

#include "runtime/dims.h"

namespace sampan::winograd {

struct Sizes {
  int64_t batch, height, width;  // Of the result.
  int64_t inputs, outputs;

  int64_t tiles(int64_t side) const {
    return batch * ceil_div(height, side) * ceil_div(width, side);
  }

  // With fewer channels or tiles, the transforms cost more than they save. Filters that are
  // transformed only once need fewer tiles: enough to multiply while the next filters are read.
  // The widest vectors outrun memory with so few.
  bool suit_floats(bool has_memo, int lanes) const {
    return std::min(inputs, outputs) >= 16 && std::min(height, width) >= 4 &&
           tiles(1) >= (has_memo && lanes < 16 ? 48 : 96);
  }

  // The side of a tile of floats that have their channels last.
  int float_tile() const { return tiles(4) >= 32 && tiles(4) * 3 <= tiles(2) ? 4 : 2; }

  // Tiles of 4x4 levels. Their products of words are half as fast as the plain sum's of bytes.
  bool suit_levels() const {
    return inputs >= 32 && outputs >= 16 && tiles(4) >= 16 && tiles(4) * 12 <= tiles(1);
  }
};

}  // namespace sampan::winograd
