// The matrix product for a right operand in a narrow type, which is widened as it is packed.
#pragma once

#include <functional>

#include "cpu/gemm/microkernel.h"

namespace sampan {

// Blocks of the right operand start at multiples of this, and have at most as many rows.
inline constexpr int64_t kBlockDepth = 256;

struct BlockRange {
  int64_t top, left, depth, width;
};

// Writes a block as panels of kTileColumns, one after another, padded with zeros to whole vectors.
using Pack = std::function<void(const BlockRange&, float* panels)>;

void gemm(const Matrix& a, int64_t columns, const Pack& pack, const Product& c);

// Packs a block whose columns are each written by `widen(column, target)`.
inline void pack_columns(const BlockRange& block, float* panels, const auto& widen) {
  constexpr int64_t kStride = kBlockDepth + 16;
  alignas(kAlignment) float columns[kTileColumns * kStride];
  for (int64_t left = 0; left < block.width; left += kTileColumns) {
    const int64_t width = std::min<int64_t>(kTileColumns, block.width - left);
    for (int64_t j = 0; j < width; ++j) widen(block.left + left + j, columns + j * kStride);
    float* const panel = panels + left * block.depth;
    if (width % kLanes) std::fill_n(panel, block.depth * kTileColumns, 0.0f);
    copy_matrix({columns, block.depth, width, 1, kStride}, panel, kTileColumns);
  }
}

}  // namespace sampan
