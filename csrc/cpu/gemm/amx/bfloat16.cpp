// All of `a` is laid out in tiles once. Each thread lays out a block of `b` for its second-level
// cache, and a square of sums stays in the unit for the whole depth.
#include "cpu/gemm/amx/bfloat16.h"

#if defined(__AVX512F__)
#include "cpu/gemm/amx/registers.h"
#include "runtime/dims.h"

namespace sampan::amx {
namespace {

// A tile spans this much of the shared axis, as pairs.
constexpr int64_t kStep = 2 * kTileSide;
// A block of `b` takes a quarter of the 2 MiB that each core with the unit has.
constexpr int64_t kBlockFloats = 128 << 10;

// A tile of the left operand has a row for each line, and one of the right for each pair.
void fill_tile(const Lines& lines, int64_t depth, bool is_left, float* target) {
  Vec rows[kTileSide];
  const bool is_whole = lines.count >= kTileSide && depth >= kStep;
  bool has_line_rows = true;
  if (is_whole && lines.depth_stride == 1) {
    for (int i = 0; i < kTileSide; ++i) std::memcpy(rows + i, lines.data + i * lines.stride, 64);
  } else if (is_whole && lines.stride == 1) {
    has_line_rows = false;
    for (int i = 0; i < kTileSide; ++i) {
      const BFloat16* const even = lines.data + 2 * i * lines.depth_stride;
      const auto bits = [](Vec x) { return std::bit_cast<Vector<uint32_t>>(x); };
      rows[i] = std::bit_cast<Vec>(bits(load(even)) >> 16 | bits(load(even + lines.depth_stride)));
    }
  } else {
    BFloat16 staged[kTileSide][kStep] = {};
    for (int64_t i = 0; i < std::min(lines.count, kTileSide); ++i) {
      for (int64_t k = 0; k < std::min(depth, kStep); ++k) {
        staged[i][k] = lines.data[i * lines.stride + k * lines.depth_stride];
      }
    }
    std::memcpy(rows, staged, sizeof rows);
  }
  if (has_line_rows != is_left) transpose_square(rows);
  std::memcpy(target, rows, sizeof rows);
}

int64_t strip_floats(int64_t depth) { return ceil_div(depth, kStep) * 2 * kTileFloats; }

// Writes the strips [begin, end), of kSide lines and two tiles to a step, in the order of memory.
void fill_strips(const Lines& lines, int64_t begin, int64_t end, int64_t depth, bool is_left,
                 float* target) {
  const int64_t halves = 2 * (end - begin), steps = ceil_div(depth, kStep);
  const bool goes_down = lines.depth_stride == 1;
  for (int64_t outer = 0; outer < (goes_down ? halves : steps); ++outer) {
    for (int64_t inner = 0; inner < (goes_down ? steps : halves); ++inner) {
      const int64_t half = goes_down ? outer : inner, step = goes_down ? inner : outer;
      const int64_t first = std::min(begin * kSide + half * kTileSide, lines.count);
      const int64_t offset = first * lines.stride + step * kStep * lines.depth_stride;
      fill_tile({lines.data + offset, lines.count - first, lines.stride, lines.depth_stride},
                depth - step * kStep, is_left,
                target + half / 2 * strip_floats(depth) + (2 * step + half % 2) * kTileFloats);
    }
  }
}

// Tiles 0 to 3 hold the sums, 4 and 5 the halves of `a`, and 6 and 7 those of `b`.
void multiply_strips(const float* a, const float* b, int64_t depth, float* sums, int64_t stride) {
  clear_tile<0>(), clear_tile<1>(), clear_tile<2>(), clear_tile<3>();
  for (; depth > 0; depth -= kStep, a += 2 * kTileFloats, b += 2 * kTileFloats) {
    load_tile<4>(a), load_tile<6>(b), multiply_tile<0, 4, 6>();
    load_tile<7>(b + kTileFloats), multiply_tile<1, 4, 7>();
    load_tile<5>(a + kTileFloats), multiply_tile<2, 5, 6>(), multiply_tile<3, 5, 7>();
  }
  store_tile<0>(sums, stride);
  store_tile<1>(sums + kTileSide, stride);
  store_tile<2>(sums + kTileSide * stride, stride);
  store_tile<3>(sums + kTileSide * stride + kTileSide, stride);
}

}  // namespace

void multiply(const Lines& a, const Lines& b, int64_t depth, float* sums) {
  const int64_t m = a.count, n = b.count, floats = strip_floats(depth);
  const int64_t strips = ceil_div(m, kSide), b_strips = ceil_div(n, kSide);
  const Scratch<> left(strips * floats);
  parallel_for(strips, kMemoryGrain / floats, [&](int64_t begin, int64_t end) {
    fill_strips(a, begin, end, depth, true, left.data() + begin * floats);
  });

  const int64_t threads = task_count((m + kSide) * depth * n, 16 * kProductGrain);
  const int64_t width = std::clamp<int64_t>(kBlockFloats / floats, 1, ceil_div(b_strips, threads));
  const int64_t across = ceil_div(b_strips, width),
                down = band_count(strips, strips, across, threads);
  parallel_for(across * down, across * down / threads, [&](int64_t piece, int64_t last_piece) {
    const Scratch<> right(width * floats);
    const Tiles tiles;
    for (const int64_t first_piece = piece; piece < last_piece; ++piece) {
      const int64_t begin = piece / down * width, end = std::min(begin + width, b_strips);
      const int64_t band = piece % down;
      if (piece == first_piece || band == 0) fill_strips(b, begin, end, depth, false, right.data());
      for (int64_t i = strips * band / down; i < strips * (band + 1) / down; ++i) {
        for (int64_t j = begin; j < end; ++j) {
          const int64_t rows = std::min(kSide, m - i * kSide);
          const int64_t columns = std::min(kSide, n - j * kSide);
          const bool is_whole = rows == kSide && columns == kSide;
          alignas(kAlignment) float square[kSide * kSide];
          float* const target = sums + (i * n + j) * kSide;
          multiply_strips(left.data() + i * floats, right.data() + (j - begin) * floats, depth,
                          is_whole ? target : square, is_whole ? n : kSide);
          if (!is_whole) copy_matrix({square, rows, columns, kSide}, target, n);
        }
      }
    }
  });
}

}  // namespace sampan::amx
#endif
