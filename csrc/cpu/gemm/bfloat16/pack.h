// Lays out bfloat16 operands in the tiles that AMX reads. The vector instructions read them too.
#pragma once

#include "cpu/gemm/bfloat16/dot.h"
#include "cpu/gemm/bfloat16/product.h"
#include "runtime/dims.h"

namespace sampan::bfloat16 {

// A tile has kTileLines lines, and spans kStep of the shared axis. A strip is two tiles wide.
inline constexpr int64_t kTileLines = 16, kStep = 32, kTileSize = kTileLines * kStep;
inline constexpr int64_t kStripLines = 2 * kTileLines;

// A tile is [line][kStep], or [kStep / kDotDepth][line][kDotDepth]. Only AMX needs the first.
enum class Order { kByLine, kByDepth };

// Fills a whole tile from lines that have a stride of 1, along or across them.
#if defined(__AVX512F__)
inline void fill_whole_tile(const Lines& lines, Order order, BFloat16* target) {
  Vec rows[kTileLines];
  const bool is_by_line = lines.depth_stride == 1;
  if (is_by_line) {
    for (int i = 0; i < kTileLines; ++i) std::memcpy(rows + i, lines.data + i * lines.stride, 64);
  } else {
    for (int i = 0; i < kTileLines; ++i) {
      const BFloat16* const even = lines.data + 2 * i * lines.depth_stride;
      const auto bits = [](Vec x) { return std::bit_cast<Vector<uint32_t>>(x); };
      rows[i] = std::bit_cast<Vec>(bits(load(even)) >> 16 | bits(load(even + lines.depth_stride)));
    }
  }
  if (is_by_line != (order == Order::kByLine)) transpose_square(rows);
  std::memcpy(target, rows, sizeof rows);
}
#else
inline void fill_whole_tile(const Lines lines, Order, BFloat16* target) {
  for (int k = 0; k < kStep; k += kDotDepth, target += kDotDepth * kTileLines) {
    if (lines.depth_stride == 1) {
      for (int i = 0; i < kTileLines; ++i) {
        std::memcpy(target + i * kDotDepth, lines.data + i * lines.stride + k, 2 * kDotDepth);
      }
      continue;
    }
    for (int i = 0; i < kTileLines; i += 8) {
      uint16x8x4_t rows;
      for (int d = 0; d < kDotDepth; ++d) {
        std::memcpy(rows.val + d, lines.data + (k + d) * lines.depth_stride + i, sizeof(Vec));
      }
      vst4q_u16(reinterpret_cast<uint16_t*>(target + i * kDotDepth), rows);
    }
  }
}
#endif

// What is missing becomes zero in both operands, so padding never meets an infinity in a result.
inline void fill_tile(const Lines& lines, int64_t depth, Order order, BFloat16* target) {
  const bool is_whole = lines.count >= kTileLines && depth >= kStep;
  if (is_whole && (lines.depth_stride == 1 || lines.stride == 1)) {
    return fill_whole_tile(lines, order, target);
  }
  BFloat16 staged[kTileSize] = {};
  for (int64_t i = 0; i < std::min(lines.count, kTileLines); ++i) {
    for (int64_t k = 0; k < std::min(depth, kStep); ++k) {
      staged[i * kStep + k] = lines.data[i * lines.stride + k * lines.depth_stride];
    }
  }
  fill_whole_tile({staged, kTileLines, kStep, 1}, order, target);
}

inline int64_t strip_size(int64_t depth) { return round_up(depth, kStep) * kStripLines; }

// Writes the strips [begin, end), with two tiles to a step, reading in the order of memory.
inline void fill_strips(const Lines& lines, int64_t begin, int64_t end, int64_t depth, Order order,
                        BFloat16* target) {
  const int64_t halves = 2 * (end - begin), steps = ceil_div(depth, kStep);
  const bool goes_down = lines.depth_stride == 1;
  for (int64_t outer = 0; outer < (goes_down ? halves : steps); ++outer) {
    for (int64_t inner = 0; inner < (goes_down ? steps : halves); ++inner) {
      const int64_t half = goes_down ? outer : inner, step = goes_down ? inner : outer;
      const int64_t first = std::min(begin * kStripLines + half * kTileLines, lines.count);
      const int64_t offset = first * lines.stride + step * kStep * lines.depth_stride;
      fill_tile({lines.data + offset, lines.count - first, lines.stride, lines.depth_stride},
                depth - step * kStep, order,
                target + half / 2 * strip_size(depth) + (2 * step + half % 2) * kTileSize);
    }
  }
}

}  // namespace sampan::bfloat16
