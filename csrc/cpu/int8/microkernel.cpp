#include "cpu/int8/microkernel.h"

#include "cpu/gemm/amx/registers.h"
#include "cpu/int8/dot.h"
#include "runtime/dims.h"

namespace sampan::int8 {
namespace {

constexpr int kRows = tile_shape(Method::kWords).rows,
              kColumns = tile_shape(Method::kWords).columns;
constexpr int kVectors = kColumns / kLanes;

template <int kCount>
[[gnu::always_inline]] inline void unrolled(const auto& body) {
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) body(i);
}

template <Method kMethod, int kHeight, int kWidth>
[[gnu::flatten]] void multiply_tile(const Operands& operands, const uint8_t* a, const int32_t* b,
                                    int32_t* target, Prefetch& prefetch) {
  constexpr int kSums = kHeight * kWidth;
  const int64_t row_bytes = operands.row_bytes;
  auto [next, bytes_per_step] = prefetch;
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
  if constexpr (kMethod == Method::kPairs) {
    // Here the registers hold the int16 sums of a run, and `sums` stays in memory.
    const int64_t run = operands.run * kColumns;
    ShortVec pairs[kSums];
    while (true) {
      const int32_t* const stop = b + std::min(run, end - b);
      step([&](int s, IntVec x, IntVec y) { pairs[s] = multiply_pairs(x, y); });
      while (b < stop)
        step([&](int s, IntVec x, IntVec y) { pairs[s] = add_pairs(pairs[s], x, y); });
      if (b == end) break;
      unrolled<kSums>([&](int s) { sums[s] = add_halves(sums[s], pairs[s]); });
    }
    const int64_t stride = operands.sums_stride;
    unrolled<kSums>([&](int s) {
      store(target + s / kWidth * stride + s % kWidth * kLanes, add_halves(sums[s], pairs[s]));
    });
  } else {
    do {
      step([&](int s, IntVec x, IntVec y) {
        sums[s] = kMethod == Method::kQuads ? add_quads(sums[s], x, y) : add_words(sums[s], x, y);
      });
    } while (b < end);
    const int64_t stride = operands.sums_stride;
    unrolled<kSums>(
        [&](int s) { store(target + s / kWidth * stride + s % kWidth * kLanes, sums[s]); });
  }
  prefetch.next = next;
}

template <Method kMethod>
void multiply_in_vectors(const Operands& x, int64_t height, int64_t width, Prefetch& prefetch) {
  static constexpr auto kTiles = []<int... kSize>(std::integer_sequence<int, kSize...>) {
    return std::array{multiply_tile<kMethod, kSize / kVectors + 1, kSize % kVectors + 1>...};
  }(std::make_integer_sequence<int, kRows * kVectors>{});
  for (int64_t j = 0; j < width; j += kColumns) {
    const int64_t vectors = std::min<int64_t>(kVectors, ceil_div(width - j, kLanes));
    for (int64_t i = 0; i < height; i += kRows) {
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

void multiply_panels(Method method, const Operands& operands, int64_t height, int64_t width,
                     Prefetch& prefetch) {
  // Only the methods that this library has are compiled.
  constexpr Method kPairs = kHasPairs ? Method::kPairs : Method::kWords;
  constexpr Method kQuads = kHasQuads ? Method::kQuads : Method::kWords;
#if defined(__AVX512F__)
  if (method == Method::kTiles) return multiply_on_tiles(operands, height, width, prefetch);
#endif
  if (method == kQuads) return multiply_in_vectors<kQuads>(operands, height, width, prefetch);
  if (method == kPairs) return multiply_in_vectors<kPairs>(operands, height, width, prefetch);
  multiply_in_vectors<Method::kWords>(operands, height, width, prefetch);
}

}  // namespace sampan::int8
