// All of `a` is packed once. Each thread packs a block of `b` for its second-level cache, and a
// strip of each gives a square of sums.
#include "cpu/gemm/bfloat16/product.h"

#if defined(SAMPAN_BFLOAT16_UNITS)
#include <optional>

#include "cpu/gemm/bfloat16/pack.h"
#include "cpu/gemm/gemm.h"
#include "runtime/platform.h"

#if defined(__AVX512F__)
#include "cpu/gemm/amx/registers.h"
#endif

namespace sampan::bfloat16 {
namespace {

// A block of `b` takes 512 KiB, of the 1 or 2 MiB that a core with these units commonly has.
constexpr int64_t kBlockSize = 256 << 10;

// The product of two strips. Only `rows` by `columns` of the sums are wanted, but all have room.
struct Square {
  const BFloat16 *a, *b;
  int64_t rows, depth, columns;
  float* sums;
  int64_t stride;
};

// The microkernel's 16 vectors of sums hide the instruction's latency, and divide a square evenly.
constexpr int kDotColumns = kLanes / kDotRows;
constexpr int kDown = 8 / kDotRows, kAcross = 16 / kDown;

// Where a line starts in a strip.
constexpr int64_t place(int64_t line) {
  return line / kTileLines * kTileSize + line % kTileLines * kDotDepth;
}

[[gnu::always_inline]] inline IntVec load_lines(const BFloat16* source, int count) {
  IntVec bits;
  std::memcpy(&bits, source, count * kDotDepth * sizeof(BFloat16));
  return count == 1 ? splat<IntVec>(bits[0]) : bits;
}

void multiply_in_registers(const BFloat16* a, const BFloat16* b, int64_t depth, bool accumulates,
                           float* target, int64_t stride) {
  Vec sums[kDown * kAcross] = {};
  for (; depth > 0; depth -= kStep, a += 2 * kTileSize, b += 2 * kTileSize) {
    const int64_t end = std::min(depth, kStep) * kTileLines;
    for (int64_t at = 0; at < end; at += kDotDepth * kTileLines) {
#pragma GCC unroll 16
      for (int s = 0; s < kDown * kAcross; ++s) {
        sums[s] = add_dots(sums[s], load_lines(a + at + place(s / kAcross * kDotRows), kDotRows),
                           load_lines(b + at + place(s % kAcross * kDotColumns), kDotColumns));
      }
    }
  }
#pragma GCC unroll 16
  for (int s = 0; s < kDown * kAcross; ++s) {
    Vec sum = sums[s];
    if constexpr (kDotRows == 2) {
      // Two neighboring blocks hold a vector of each of their rows.
      const Vec left = sums[s & ~1], right = sums[s | 1];
      sum = s % 2 ? Vec{left[2], left[3], right[2], right[3]}
                  : Vec{left[0], left[1], right[0], right[1]};
    }
    float* const row = target + (s / kAcross * kDotRows + s % kDotRows) * stride;
    float* const vector = row + s % kAcross / kDotRows * kLanes;
    store(vector, accumulates ? sum + load(vector) : sum);
  }
}

void multiply_on_vectors(const Square& square) {
  // Slices of both strips stay in the first-level cache, and bound the error of a long sum.
  constexpr int64_t kSlice = 256;
  for (int64_t top = 0; top < square.depth; top += kSlice) {
    const BFloat16 *a = square.a + top * kStripLines, *b = square.b + top * kStripLines;
    for (int64_t i = 0; i < square.rows; i += kDown * kDotRows) {
      for (int64_t j = 0; j < square.columns; j += kAcross * kDotColumns) {
        multiply_in_registers(a + place(i), b + place(j), std::min(kSlice, square.depth - top),
                              top > 0, square.sums + i * square.stride + j, square.stride);
      }
    }
  }
}

#if defined(__AVX512F__)
// Tiles 0 to 3 hold the sums, 4 and 5 the halves of `a`, and 6 and 7 those of `b`.
void multiply_on_tiles(const Square& square) {
  using namespace amx;
  auto [a, b, rows, depth, columns, sums, stride] = square;
  clear_tile<0>(), clear_tile<1>(), clear_tile<2>(), clear_tile<3>();
  for (; depth > 0; depth -= kStep, a += 2 * kTileSize, b += 2 * kTileSize) {
    load_tile<4>(a), load_tile<6>(b), multiply_tile<0, 4, 6>();
    load_tile<7>(b + kTileSize), multiply_tile<1, 4, 7>();
    load_tile<5>(a + kTileSize), multiply_tile<2, 5, 6>(), multiply_tile<3, 5, 7>();
  }
  store_tile<0>(sums, stride);
  store_tile<1>(sums + kTileLines, stride);
  store_tile<2>(sums + kTileLines * stride, stride);
  store_tile<3>(sums + kTileLines * stride + kTileLines, stride);
}
#endif

}  // namespace

bool suits(int64_t rows, int64_t depth, int64_t columns) {
  // Each size is padded to a tile's, and waking AMX costs microseconds.
  return depth >= kStep / 2 && rows * depth * columns >= 2 * kProductGrain &&
         (uses_tile_unit() || platform::has_bfloat16_dot_products());
}

void multiply(const Lines& a, const Lines& b, int64_t depth, float* sums) {
  const bool uses_tiles = uses_tile_unit();
  const int64_t m = a.count, n = b.count, size = strip_size(depth);
  const int64_t strips = ceil_div(m, kStripLines), b_strips = ceil_div(n, kStripLines);
  const Scratch<BFloat16> left(strips * size);
  parallel_for(strips, 2 * kMemoryGrain / size, [&](int64_t begin, int64_t end) {
    const Order order = uses_tiles ? Order::kByLine : Order::kByDepth;
    fill_strips(a, begin, end, depth, order, left.data() + begin * size);
  });

  const int64_t grain = (uses_tiles ? 16 : 2) * kProductGrain;
  const int64_t threads = task_count((m + kStripLines) * depth * n, grain);
  const int64_t width = std::clamp<int64_t>(kBlockSize / size, 1, ceil_div(b_strips, threads));
  const int64_t across = ceil_div(b_strips, width),
                down = band_count(strips, strips, across, threads);
  parallel_for(across * down, across * down / threads, [&](int64_t piece, int64_t last_piece) {
    const Scratch<BFloat16> right(width * size);
    auto* multiply_strips = multiply_on_vectors;
#if defined(__AVX512F__)
    std::optional<amx::Tiles> tiles;
    if (uses_tiles) tiles.emplace(), multiply_strips = multiply_on_tiles;
#endif
    for (const int64_t first_piece = piece; piece < last_piece; ++piece) {
      const int64_t begin = piece / down * width, end = std::min(begin + width, b_strips);
      const int64_t band = piece % down;
      if (piece == first_piece || band == 0) {
        fill_strips(b, begin, end, depth, Order::kByDepth, right.data());
      }
      for (int64_t i = strips * band / down; i < strips * (band + 1) / down; ++i) {
        for (int64_t j = begin; j < end; ++j) {
          const int64_t rows = std::min(kStripLines, m - i * kStripLines);
          const int64_t columns = std::min(kStripLines, n - j * kStripLines);
          const bool is_whole = rows == kStripLines && columns == kStripLines;
          alignas(kAlignment) float square[kStripLines * kStripLines];
          float* const target = sums + (i * n + j) * kStripLines;
          multiply_strips({left.data() + i * size, right.data() + (j - begin) * size, rows, depth,
                           columns, is_whole ? target : square, is_whole ? n : kStripLines});
          if (!is_whole) copy_matrix({square, rows, columns, kStripLines}, target, n);
        }
      }
    }
  });
}

}  // namespace sampan::bfloat16
#endif
