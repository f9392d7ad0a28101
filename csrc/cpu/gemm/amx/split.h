// Splits float32 operands into the bfloat16 parts that the tile unit reads.
#pragma once

#include "cpu/gemm/amx/product.h"
#include "cpu/gemm/amx/registers.h"
#include "cpu/simd/simd.h"
#include "runtime/allocator.h"

namespace sampan::amx {

// The unit takes subnormal numbers for zero. After this factor, no part of a float is one.
inline constexpr float kScale = 0x1p24f;

// A split square is two halves, and a half is three tiles: the high, middle and low parts.
inline constexpr int64_t kHalfFloats = 3 * kTileFloats, kSquareFloats = 2 * kHalfFloats;

// The left operand's halves are rows, and the right one's columns.
enum class Side { kLeft, kRight };

// Pairs the upper 16 bits of each lane of `first` with those of `second`.
inline Vec pair_up(Vec first, Vec second) {
  const __m512i upper_bytes = __m512i(lane_indices() % 4 * 0x0404 + 0x0302);
  return Vec(
      _mm512_mask_shuffle_epi8(__m512i(second), 0x3333333333333333, __m512i(first), upper_bytes));
}

// Elements that are 16 apart along the shared axis make a pair, so none changes its lane.
inline void split_half(const float* first, const float* second, int64_t stride, float* target) {
  const auto cut = [](Vec x, int32_t bias) {
    return Vec(_mm512_add_epi32(__m512i(x), _mm512_set1_epi32(bias)) & _mm512_set1_epi32(-0x10000));
  };
#pragma GCC unroll 4
  for (int64_t i = 0; i < kTileSide; ++i, target += kTileSide) {
    Vec x = load(first + i * stride) * kScale, y = load(second + i * stride) * kScale;
    // Rounding the high part gives the others random signs, so what is left out has no bias.
    const Vec x_high = cut(x, 0x8000), y_high = cut(y, 0x8000);
    x -= x_high, y -= y_high;
    store(target, pair_up(x_high, y_high));
    store(target + kTileFloats, pair_up(x, y));
    store(target + 2 * kTileFloats, pair_up(x - cut(x, 0), y - cut(y, 0)));
  }
}

// Splits at most kSide by kSide elements, with zeros for those that are missing.
inline void split_square(const Matrix& square, Side side, float* target) {
  const float* source = square.data;
  int64_t stride = square.row_stride;
  alignas(kAlignment) float staged[kSide * kSide];
  const bool is_whole = square.rows == kSide && square.columns == kSide;
  if (!is_whole || square.column_stride != 1) {
    if (!is_whole) std::fill_n(staged, kSide * kSide, 0.0f);
    copy_matrix(square, staged, kSide);
    source = staged, stride = kSide;
  }
  const int64_t down = kTileSide * stride, across = kTileSide;
  const auto [to_half, to_pair] =
      side == Side::kLeft ? std::pair{down, across} : std::pair{across, down};
  split_half(source, source + to_pair, stride, target);
  if ((side == Side::kLeft ? square.rows : square.columns) <= kTileSide) return;
  split_half(source + to_half, source + to_half + to_pair, stride, target + kHalfFloats);
}

// Writes a strip after a strip, each a run of squares along the shared axis.
inline void split(const Matrix& operand, Side side, float* target) {
  const int64_t down = ceil_div(operand.rows, kSide), across = ceil_div(operand.columns, kSide);
  const bool is_row_major = operand.column_stride == 1;  // It is read in the order of its memory.
  for (int64_t outer = 0; outer < (is_row_major ? down : across); ++outer) {
    for (int64_t inner = 0; inner < (is_row_major ? across : down); ++inner) {
      const int64_t i = is_row_major ? outer : inner, j = is_row_major ? inner : outer;
      const int64_t place = side == Side::kLeft ? i * across + j : j * down + i;
      split_square(operand.clipped(i * kSide, j * kSide, kSide, kSide), side,
                   target + place * kSquareFloats);
    }
  }
}

}  // namespace sampan::amx
