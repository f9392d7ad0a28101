#include "cpu/gemm/tall.h"

#include <bit>

#include "cpu/gemm/microkernel.h"
#include "cpu/gemm/slices.h"

namespace sampan {
namespace {

// A tile is two vectors wide or more, as a single one cannot hide the latency of its sums.
constexpr int kMostVectors = kRegisters == 16 ? 3 : 4;
template <int kVectors>
constexpr int kRowsOfTile = 7 * kVectors < kRegisters ? 6 : 4;
// Whole tiles of either height.
constexpr int64_t kBandRows = 12;

// Multiplies a band by the columns from `left`, of which the last vector starts at `last`.
template <int kVectors>
void multiply_band(const Matrix& band, const Matrix& right, const Product& product, int64_t left,
                   int64_t last) {
  constexpr int kRows = kRowsOfTile<kVectors>;
  const Matrix a = band, b = right;
  const Product c = product;
  const auto column = [=](int vector) {
    return vector + 1 < kVectors ? left + vector * kLanes : last;
  };
  for (int64_t start = 0; start < a.rows; start += kRows) {
    const int64_t top = std::min(start, a.rows - kRows);
    Vec sums[kRows][kVectors] = {};
    const float *factors = a.row(top), *row = b.data;
#pragma GCC unroll 2
    for (int64_t k = 0; k < a.columns; ++k, factors += a.column_stride, row += b.row_stride) {
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j)
          sums[i][j] += factors[i * a.row_stride] * load(row + column(j));
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Product out = c.from(top + i, 0);
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        if (out.addend.data) sums[i][j] += load(out.addend.data + column(j));
        store(out.data + column(j), sums[i][j]);
      }
    }
  }
}

bool fits_tiles(int64_t rows, int64_t columns) { return rows >= kBandRows && columns > kLanes; }

// Reads both operands where they lie. The last tile in each direction overlaps its neighbour, so
// there are no ragged edges, and the addend must not be the result. The next operands are fetched
// meanwhile.
void multiply_unpacked(const Matrix& a, const Matrix& b, const Product& c,
                       const Matrix& next_a = {}, const Matrix& next_b = {}) {
  constexpr std::array kLoops{multiply_band<2>, multiply_band<3>, multiply_band<kMostVectors>};
  const int64_t vectors = ceil_div(b.columns, kLanes), panels = ceil_div(vectors, kMostVectors);
  const int64_t narrow = vectors / panels, wide_panels = vectors % panels;
  const int64_t turns = a.rows / kBandRows * panels;
  Prefetcher upcoming[] = {{next_a, turns}, {next_b, turns}};
  for (int64_t top = 0, height; top < a.rows; top += height) {
    height = a.rows - top < 2 * kBandRows ? a.rows - top : kBandRows;
    for (int64_t panel = 0, left = 0; panel < panels; ++panel) {
      const int64_t width = narrow + (panel < wide_panels), right = left + width * kLanes;
      for (Prefetcher& each : upcoming) each.take_turn();
      kLoops[width - 2](a.block(top, 0, height, a.columns), b, c.from(top, 0), left,
                        std::min(right, b.columns) - kLanes);
      left = right;
    }
  }
}

// A weight that stays in the first-level cache, but is too shallow to repay the start of a packed
// tile, or would leave a good part of the last one idle.
bool is_small_weight(const Matrix& a, const Matrix& b, const Product& c) {
  constexpr int64_t kShallow = 8, kLargest = 4 << 10;
  const bool has_plain_addend = c.addend.column_stride == 1 && c.addend.data != c.data;
  return (b.rows <= kShallow || b.columns % kTileColumns != 0) && b.rows * b.columns <= kLargest &&
         fits_tiles(a.rows / 8, b.columns) && a.column_stride == 1 && has_plain_addend &&
         !c.epilogue;
}

void multiply_by_small(const Matrix& a, const Matrix& b, const Product& c, int64_t threads) {
  parallel_shares(a.rows, std::max(a.rows / threads, kBandRows), [&](int64_t top, int64_t bottom) {
    const int64_t stride = round_up(b.columns, kLanes);
    const Scratch<> weight(b.rows * stride);
    copy_matrix(b, weight.data(), stride);
    multiply_unpacked(a.block(top, 0, bottom - top, a.columns),
                      {weight.data(), b.rows, b.columns, stride}, c.from(top, 0));
  });
}

// The gradient of a small weight, in which the batch is the shared axis.
bool is_deep(const Matrix& a, const Matrix& b) {
  constexpr int64_t kLargestResult = 16 << 10;
  return a.row_stride == 1 && b.column_stride == 1 && !b.memo &&
         a.rows * b.columns <= kLargestResult &&
         a.columns >= 4 * std::max<int64_t>({a.rows, b.columns, 128});
}

void multiply_slice(const Matrix& a, const Matrix& b, float* result) {
  // Rows that lie further apart would evict one another from the cache, unless they are packed.
  constexpr int64_t kLongestStride = 120, kDepth = 48;
  if (!fits_tiles(a.rows, b.columns) ||
      std::max(std::abs(a.column_stride), std::abs(b.row_stride)) > kLongestStride) {
    return gemm_serial(a, b, {result, b.columns});
  }
  // The sums pass to and fro between two buffers, and end in the result.
  const Scratch<> spare(a.rows * b.columns);
  const int64_t steps = ceil_div(b.rows, kDepth);
  const float* sums = nullptr;
  for (int64_t step = 0; step < steps; ++step) {
    const int64_t top = b.rows * step / steps, depth = b.rows * (step + 1) / steps - top;
    float* const target = (steps - step) % 2 ? result : spare.data();
    multiply_unpacked(a.block(0, top, a.rows, depth), b.block(top, 0, depth, b.columns),
                      {target, b.columns, {sums, b.columns}},
                      a.transposed().clipped(top + depth, 0, depth, a.rows),
                      b.clipped(top + depth, 0, depth, b.columns));
    sums = target;
  }
}

// Threads take slices of the batch, as the ops before did, so each reads only what its own cache
// holds. The number of slices is fixed, so that the result's bits are.
void multiply_deep(const Matrix& a, const Matrix& b, const Product& c, int64_t threads) {
  constexpr int64_t kMostSlices = 32, kLeastDepth = 192;
  const int64_t slices = std::bit_floor<uint64_t>(std::min(a.columns / kLeastDepth, kMostSlices));
  const int64_t size = round_up(a.rows * b.columns, kAlignment / sizeof(float));
  const Scratch<> partial(slices * size);
  parallel_pieces(slices, threads, [&](int64_t slice, int64_t) {
    const int64_t top = b.rows * slice / slices, depth = b.rows * (slice + 1) / slices - top;
    multiply_slice(a.block(0, top, a.rows, depth), b.block(top, 0, depth, b.columns),
                   &partial[slice * size]);
  });
  parallel_for(a.rows, 2 * kMemoryGrain / (slices * b.columns), [&](int64_t top, int64_t bottom) {
    // Whole slices at a time, since reading them side by side would defeat the prefetcher.
    float* const sums = &partial[top * b.columns];
    for (int64_t slice = 1; slice < slices; ++slice) {
      for_each_vector((bottom - top) * b.columns, [&](int64_t j, auto lanes) {
        store(sums + j, load(sums + j, lanes) + load(sums + slice * size + j, lanes), lanes);
      });
    }
    for (int64_t i = top; i < bottom; ++i) {
      for_each_vector(b.columns, [&](int64_t j, auto lanes) {
        write_sums(load(&partial[i * b.columns + j], lanes), c.from(i, j), lanes);
      });
    }
    finish(c.from(top, 0), bottom - top, b.columns);
  });
}

}  // namespace

bool multiply_tall(const Matrix& a, const Matrix& b, const Product& c, int64_t threads) {
  if (is_small_weight(a, b, c)) return multiply_by_small(a, b, c, threads), true;
  if (is_deep(a, b)) return multiply_deep(a, b, c, threads), true;
  return false;
}

}  // namespace sampan
