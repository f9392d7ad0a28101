#include "cpu/int8/microkernel.h"

#include "cpu/gemm/amx/registers.h"
#include "cpu/int8/dot.h"
#include "cpu/int8/levels.h"
#include "runtime/allocator.h"
#include "runtime/dims.h"

namespace sampan::int8 {
namespace {

constexpr int kRows = tile_shape(Method::kWords).rows,
              kColumns = tile_shape(Method::kWords).columns;
constexpr int kVectors = kColumns / kLanes;

[[gnu::always_inline]] inline void fetch_floats(const Prefetch& prefetch, TileShape shape,
                                                int64_t top, int64_t left) {
  if (!prefetch.floats) return;
  const float* row = prefetch.floats + top * prefetch.floats_stride + left;
  for (int64_t i = 0; i < shape.rows; ++i, row += prefetch.floats_stride) {
    for (int64_t j = 0; j < shape.columns; j += kAlignment / sizeof(float))
      __builtin_prefetch(row + j);
  }
}

// `kRun` is that of kPairs, or 0 for any that is above 1.
template <Method kMethod, int kRun, int kHeight, int kWidth>
[[gnu::flatten]] void multiply_tile(const Operands& operands, const uint8_t* a, const int32_t* b,
                                    int32_t* target, Prefetch& prefetch) {
  constexpr int kSums = kHeight * kWidth;
  const int64_t row_bytes = operands.row_bytes;
  const char* next = prefetch.next;
  const int64_t bytes_per_step = prefetch.bytes_per_step;
  IntVec sums[kSums];
  unrolled<kSums>([&](int s) { sums[s] = load(b + s % kWidth * kLanes); });
  b += kColumns;
  const int32_t* const end = b + operands.steps * kColumns;
  const auto step = [&](const auto& add) {
    __builtin_prefetch(next += bytes_per_step, 0, 2);
    unrolled<kSums>([&](int s) {
      int32_t levels;
      std::memcpy(&levels, a + s / kWidth * row_bytes, sizeof levels);
      add(s, splat<IntVec>(levels), load(b + s % kWidth * kLanes));
    });
    a += 4, b += kColumns;
  };
  const auto finish = [&](const auto& sum) {
    const int64_t stride = operands.sums_stride;
    unrolled<kSums>(
        [&](int s) { store(target + s / kWidth * stride + s % kWidth * kLanes, sum(s)); });
    prefetch.next = next;
  };
  if constexpr (kMethod == Method::kPairs && kRun != 1) {
    // Here the registers hold the int16 sums of a run, and `sums` stays in memory.
    const int64_t run = kRun ? kRun : operands.run;
    ShortVec pairs[kSums];
    const auto add = [&](int s, IntVec x, IntVec y) { pairs[s] = add_pairs(pairs[s], x, y); };
    while (true) {
      step([&](int s, IntVec x, IntVec y) { pairs[s] = multiply_pairs(x, y); });
      if constexpr (kRun > 0) {
        unrolled<kRun - 1>([&](int) { step(add); });
      } else {
        for (int64_t k = 1; k < run; ++k) step(add);
      }
      if (b == end) break;
      unrolled<kSums>([&](int s) { spill_halves(sums[s], pairs[s]); });
    }
    finish([&](int s) { return add_halves(sums[s], pairs[s]); });
  } else if constexpr (kMethod == Method::kWords && kWidth == 2) {
    do {
      __builtin_prefetch(next += bytes_per_step, 0, 2);
      const IntVec left = load(b), right = load(b + kLanes);
      unrolled<kHeight>([&](int i) {
        int32_t levels;
        std::memcpy(&levels, a + i * row_bytes, sizeof levels);
        add_words_twice(sums + 2 * i, splat<IntVec>(levels), left, right);
      });
      a += 4, b += kColumns;
    } while (b < end);
    finish([&](int s) { return sums[s]; });
  } else {
    do {
      step([&](int s, IntVec x, IntVec y) {
        sums[s] = kMethod == Method::kQuads   ? add_quads(sums[s], x, y)
                  : kMethod == Method::kPairs ? add_both_pairs(sums[s], x, y)
                  : kMethod == Method::kWide  ? add_words<kHasPairs, true>(sums[s], x, y)
                                              : add_words(sums[s], x, y);
      });
    } while (b < end);
    finish([&](int s) { return sums[s]; });
  }
}

template <Method kMethod, int kRun = 1>
void multiply_in_vectors(const Operands& x, int64_t height, int64_t width, Prefetch& prefetch) {
  // Short tiles are too rare to deserve code for each run.
  static constexpr auto kTiles = []<int... kSize>(std::integer_sequence<int, kSize...>) {
    return std::array{multiply_tile < kMethod,
                      kRun == 1 || kSize / kVectors + 1 == kRows ? kRun : 0, kSize / kVectors + 1,
                      kSize % kVectors + 1 > ...};
  }(std::make_integer_sequence<int, kRows * kVectors>{});
  for (int64_t j = 0; j < width; j += kColumns) {
    const int64_t vectors = std::min<int64_t>(kVectors, ceil_div(width - j, kLanes));
    for (int64_t i = 0; i < height; i += kRows) {
      fetch_floats(prefetch, tile_shape(kMethod), i, j);
      kTiles[(std::min<int64_t>(kRows, height - i) - 1) * kVectors + vectors - 1](
          x, x.rows + i * x.row_bytes, x.panels + j * (x.steps + 1), x.sums + i * x.sums_stride + j,
          prefetch);
    }
  }
}

#if defined(__AVX512F__)
// Up to two tiles by two. Tiles 0 to 3 hold sums, 4 and 5 rows, and 6 and 7 weights.
void multiply_on_tiles(const Operands& x, int64_t height, int64_t width, Prefetch& prefetch) {
  using namespace amx;
  constexpr TileShape kShape = tile_shape(Method::kTiles);
  constexpr int64_t kPanelRowBytes = 4 * kShape.columns, kLine = 64;
  const int64_t steps = x.steps, row_bytes = x.row_bytes, stride = x.sums_stride;
  for (int64_t j = 0; j < width; j += kShape.columns) {
    for (int64_t i = 0; i < height; i += kShape.rows) {
      const bool is_tall = height - i > kTileSide, is_wide = width - j > kTileSide;
      const uint8_t* a = x.rows + i * row_bytes;
      const int32_t* b = x.panels + j * (steps + 1) + kShape.columns;
      fetch_floats(prefetch, kShape, i, j);
      clear_tile<0>(), clear_tile<1>(), clear_tile<2>(), clear_tile<3>();
      for (int64_t k = 0; k < steps; k += kShape.steps) {
        load_tile<4>(a, row_bytes), load_tile<6>(b, kPanelRowBytes);
        multiply_int8_tile<0, 4, 6>();
        if (is_wide) load_tile<7>(b + kTileSide, kPanelRowBytes), multiply_int8_tile<1, 4, 7>();
        if (is_tall)
          load_tile<5>(a + kTileSide * row_bytes, row_bytes), multiply_int8_tile<2, 5, 6>();
        if (is_tall && is_wide) multiply_int8_tile<3, 5, 7>();
        a += 4 * kShape.steps, b += kShape.steps * kShape.columns;
        const char* const stop = prefetch.next + kShape.steps * prefetch.bytes_per_step;
        for (; prefetch.next < stop; prefetch.next += kLine)
          __builtin_prefetch(prefetch.next, 0, 2);
      }
      int32_t* const target = x.sums + i * stride + j;
      store_tile<0>(target, stride);
      if (is_wide) store_tile<1>(target + kTileSide, stride);
      if (is_tall) store_tile<2>(target + kTileSide * stride, stride);
      if (is_tall && is_wide) store_tile<3>(target + kTileSide * stride + kTileSide, stride);
    }
  }
}
#endif

}  // namespace

void multiply_panels(Method method, const Operands& x, int64_t height, int64_t width,
                     Prefetch& prefetch) {
  using enum Method;
#if defined(__AVX512F__)
  if (method == kTiles) return multiply_on_tiles(x, height, width, prefetch);
#endif
#if defined(__AVX2__)
  if (method == kPairs && x.run == 1)
    return multiply_in_vectors<kPairs, 1>(x, height, width, prefetch);
  if (method == kPairs && x.run == 2)
    return multiply_in_vectors<kPairs, 2>(x, height, width, prefetch);
  if (method == kPairs) return multiply_in_vectors<kPairs, 4>(x, height, width, prefetch);
#endif
  // Without VNNI, x86 multiplies all words alike.
  if (method == kWide && (!kHasPairs || has_dot_products()))
    return multiply_in_vectors<kHasQuads ? kWide : kWords>(x, height, width, prefetch);
  if (method == kQuads)
    return multiply_in_vectors<kHasQuads ? kQuads : kWords>(x, height, width, prefetch);
  multiply_in_vectors<kWords>(x, height, width, prefetch);
}

}  // namespace sampan::int8
