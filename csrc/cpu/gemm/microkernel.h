// The innermost loop of the matrix product, which keeps a tile of the result in registers.
#pragma once

#include "cpu/gemm/gemm.h"
#include "cpu/gemm/prefetcher.h"
#include "cpu/simd/simd.h"

namespace sampan {

// The sums take three quarters of the registers, which leaves enough for a row of `b`.
inline constexpr int kTileRows = 6, kTileVectors = kRegisters / 8;
inline constexpr int kTileColumns = kTileVectors * kLanes;

// The right operand as strips of kTileColumns, whose rows may be read in whole vectors.
struct Panels {
  const float* data;
  int64_t row_stride, panel_stride;
  // Whether the panels that are multiplied next probably follow these in memory.
  bool has_sequel = false;
  // Otherwise, what fetches the next blocks of both operands, if anything does.
  std::array<Prefetcher, 2>* upcoming = nullptr;

  Panels from(int64_t panel) const {
    return {data + panel * panel_stride, row_stride, panel_stride, false, upcoming};
  }
};

// Memory that will be needed next. Fetching a little at each step of a tile hides its latency.
struct LookAhead {
  const char* next;
  int64_t bytes_per_step;
};

// The steps of a tile from one turn of its prefetchers to the next.
inline constexpr int64_t kStepsPerTurn = 32;

// A line that another core holds takes two trips if it is first fetched for reading.
[[gnu::always_inline]] inline void prefetch_to_write(const float* address) {
#if defined(__x86_64__)
  // Processors that lack the instruction ignore it, but compilers want a flag for it.
  asm("prefetchw %0" : : "m"(*address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Multiplies the rows of `a` by `count` panels. Each element of `a` is broadcast from where it
// lies, so its layout is free. An epilogue that does not fit the registers is left to the caller.
template <int kRows, int kVectors, class Left>
void multiply_tiles(const Left& left, const Panels& b, int64_t count, const Product& c,
                    LookAhead& look_ahead) {
  const Left a = left;
  auto [next, bytes_per_step] = look_ahead;
  auto* const upcoming = b.upcoming;
  const int64_t b_stride = b.row_stride, turn = upcoming ? kStepsPerTurn : a.columns;
  const float* rows[kRows];
  for (int i = 0; i < kRows; ++i) rows[i] = a.row(i);

  for (int64_t panel = 0; panel < count; ++panel) {
    const Product tile = c.from(0, panel * kTileColumns);
    const float* b_row = b.from(panel).data;
    Vec sums[kRows * kVectors] = {};
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      for (int j = kVectors * kLanes - 1; j >= 0; j -= 16)
        prefetch_to_write(tile.data + i * tile.row_stride + j);
    }
    for (int64_t start = 0; start < a.columns; start += turn) {
      const int64_t end = std::min(start + turn, a.columns);
      if (upcoming) (*upcoming)[0].take_turn(), (*upcoming)[1].take_turn();
#pragma GCC unroll 2
      for (int64_t k = start; k < end; ++k, b_row += b_stride) {
        const int64_t offset = a.column_offset(k);
        __builtin_prefetch(next += bytes_per_step, 0, 2);
#pragma GCC unroll 32
        for (int s = 0; s < kRows * kVectors; ++s) {
          sums[s] += rows[s / kVectors][offset] * load(b_row + s % kVectors * kLanes);
        }
      }
    }

    const auto for_each_sum = [&](const auto& body) __attribute__((always_inline)) {
#pragma GCC unroll 32
      for (int s = 0; s < kRows * kVectors; ++s) body(sums[s], s / kVectors, s % kVectors * kLanes);
    };
    const auto [addend, stride, column_stride] = tile.addend;
    if (addend && column_stride == 0) {
      for_each_sum([=](Vec& sum, int i, int) { sum += addend[i * stride]; });
    } else if (addend) {
      for_each_sum([=](Vec& sum, int i, int j) { sum += load(addend + i * stride + j); });
    }
    if (tile.epilogue) tile.epilogue->apply_to_sums(sums);
    for_each_sum([=](Vec sum, int i, int j) { store(tile.data + i * tile.row_stride + j, sum); });
  }
  look_ahead.next = next;
}

// The instance of `multiply_tiles` for a size known only at run time.
template <class Left>
auto tile_function(int64_t rows, int64_t vectors) {
  using Function = void (*)(const Left&, const Panels&, int64_t, const Product&, LookAhead&);
  return [&]<int... kSize>(std::integer_sequence<int, kSize...>) {
    static constexpr Function kTable[] = {
        multiply_tiles<kSize / kTileVectors + 1, kSize % kTileVectors + 1, Left>...};
    return kTable[(rows - 1) * kTileVectors + vectors - 1];
  }(std::make_integer_sequence<int, kTileRows * kTileVectors>{});
}

}  // namespace sampan
