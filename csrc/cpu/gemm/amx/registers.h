// The tile unit's instructions. GCC's own intrinsics do not tell it which memory they touch.
#pragma once

#include <cstdint>

namespace sampan::amx {

// A tile has this many rows, each of as many floats or pairs of bfloat16.
inline constexpr int64_t kTileSide = 16, kTileFloats = kTileSide * kTileSide;

// Sets up all eight tiles while it lives. Other libraries in the thread may want other shapes.
struct Tiles {
  Tiles() {
    struct alignas(64) Configuration {
      uint8_t palette = 1, reserved[15] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Configuration kConfiguration;
    asm volatile("ldtilecfg %0" ::"m"(kConfiguration));
  }
  ~Tiles() { asm volatile("tilerelease"); }
  Tiles(const Tiles&) = delete;
};

template <int kTile>
inline void clear_tile() {
  asm volatile("tilezero %%tmm%c0" ::"i"(kTile));
}

template <int kTile>
inline void load_tile(const void* source, int64_t row_bytes = 64) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(source), "r"(row_bytes), "i"(kTile)
               : "memory");
}

// The stride counts sums, which have four bytes.
template <int kTile>
inline void store_tile(void* target, int64_t row_stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(target), "r"(4 * row_stride), "i"(kTile)
               : "memory");
}

// Adds to each sum the dot product of a row of pairs with a column of pairs.
template <int kSums, int kRows, int kColumns>
inline void multiply_tile() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kRows), "i"(kColumns));
}

// The same for fours of signed bytes, and int32 sums.
template <int kSums, int kRows, int kColumns>
inline void multiply_int8_tile() {
  asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kRows), "i"(kColumns));
}

}  // namespace sampan::amx
