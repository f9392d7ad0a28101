// A model of the tile unit, which takes the place of the kernels' header of this name.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace sampan::amx {

inline constexpr int64_t kTileSide = 16, kTileFloats = kTileSide * kTileSide;

inline thread_local uint32_t tile_words[8][kTileSide][kTileSide];
inline thread_local bool are_tiles_set_up = false;

struct Tiles {
  Tiles() { are_tiles_set_up = true, std::memset(tile_words, 0, sizeof tile_words); }
  ~Tiles() { are_tiles_set_up = false; }
  Tiles(const Tiles&) = delete;
};

// The processor faults on a tile that is not set up.
inline auto& tile(int number) {
  if (!are_tiles_set_up) std::abort();
  return tile_words[number];
}

template <int kTile>
inline void clear_tile() {
  std::memset(tile(kTile), 0, sizeof tile(kTile));
}

template <int kTile>
inline void load_tile(const void* source, int64_t row_bytes = 64) {
  for (int i = 0; i < kTileSide; ++i) {
    std::memcpy(tile(kTile)[i], static_cast<const char*>(source) + i * row_bytes, 64);
  }
}

template <int kTile>
inline void store_tile(void* target, int64_t row_stride) {
  for (int i = 0; i < kTileSide; ++i) {
    std::memcpy(static_cast<char*>(target) + 4 * i * row_stride, tile(kTile)[i], 64);
  }
}

// The unit takes subnormal numbers for zero, and gives none.
inline float flushed(uint32_t bits) { return std::bit_cast<float>(bits & 0x7f800000 ? bits : 0); }

inline void multiply_tiles(int target, int left, int right) {
  auto &sums = tile(target), &a = tile(left), &b = tile(right);
  for (int i = 0; i < kTileSide; ++i) {
    for (int k = 0; k < kTileSide; ++k) {
      const float even = flushed(a[i][k] << 16), odd = flushed(a[i][k] & 0xffff0000);
      for (int j = 0; j < kTileSide; ++j) {
        const float dot = even * flushed(b[k][j] << 16) + odd * flushed(b[k][j] & 0xffff0000);
        const uint32_t sum = std::bit_cast<uint32_t>(flushed(sums[i][j]) + dot);
        sums[i][j] = std::bit_cast<uint32_t>(flushed(sum));
      }
    }
  }
}

template <int kSums, int kRows, int kColumns>
inline void multiply_tile() {
  multiply_tiles(kSums, kRows, kColumns);
}

template <int kSums, int kRows, int kColumns>
inline void multiply_int8_tile() {
  auto &sums = tile(kSums), &a = tile(kRows), &b = tile(kColumns);
  for (int i = 0; i < kTileSide; ++i) {
    for (int k = 0; k < kTileSide; ++k) {
      for (int shift = 0; shift < 32; shift += 8) {
        const int level = int8_t(a[i][k] >> shift);
        for (int j = 0; j < kTileSide; ++j) sums[i][j] += level * int8_t(b[k][j] >> shift);
      }
    }
  }
}

}  // namespace sampan::amx
