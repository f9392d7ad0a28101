// A block of `b` is split to stay in the second-level cache, from which the unit reads at full
// speed. Strips of `a` are split one at a time and sweep across it.
#include "cpu/gemm/amx/product.h"

#if defined(__AVX512F__)
#include <cmath>
#include <vector>

#include "cpu/gemm/amx/split.h"
#include "cpu/gemm/slices.h"
#include "runtime/kernel.h"
#include "runtime/memo.h"

namespace sampan::amx {
namespace {

// A split block of `b` takes 768 KiB, of the 2 MiB that each core with the unit has.
constexpr int64_t kBlockSquares = 128, kBlockSteps = 8;
// Products of two squares that a piece needs to repay setting up the tiles.
constexpr int64_t kPieceSquares = 48;

// Asks for a matrix's memory a few lines at a time, so that it arrives while the unit works.
class Prefetcher {
 public:
  Prefetcher(Matrix matrix, int64_t turns) {
    if (matrix.column_stride != 1) matrix = matrix.transposed();
    if (matrix.column_stride != 1 || matrix.rows <= 0 || matrix.columns <= 0) return;
    run_ = matrix.data, stride_ = matrix.row_stride, length_ = matrix.columns;
    if (stride_ % kLanes || reinterpret_cast<uintptr_t>(run_) % kAlignment) length_ += kLanes - 1;
    left_ = matrix.rows * ceil_div(length_, kLanes);
    per_turn_ = ceil_div(left_, turns);
  }

  [[gnu::always_inline]] void advance() {
    for (int64_t count = std::min(left_, per_turn_); count > 0; --count, --left_) {
      __builtin_prefetch(run_ + offset_, 0, 2);
      if ((offset_ += kLanes) >= length_) offset_ = 0, run_ += stride_;
    }
  }

 private:
  const float* run_ = nullptr;
  int64_t offset_ = 0, stride_ = 0, length_ = 0, left_ = 0, per_turn_ = 0;
};

// Tiles 0 to 3 hold the sums, 4 and 5 the halves of `a`, and 6 and 7 those of `b`.
template <bool kIsTall, bool kIsWide>
void multiply_strips(const float* a, const float* b, int64_t steps, float* sums,
                     Prefetcher& next_strip, Prefetcher result) {
  const auto with_a = [&](int part) __attribute__((always_inline)) {
    load_tile<4>(a + part * kTileFloats);
    multiply_tile<0, 4, 6>();
    if constexpr (kIsWide) multiply_tile<1, 4, 7>();
    if constexpr (kIsTall) load_tile<5>(a + part * kTileFloats + kHalfFloats);
    if constexpr (kIsTall) multiply_tile<2, 5, 6>();
    if constexpr (kIsTall && kIsWide) multiply_tile<3, 5, 7>();
  };
  const auto with_b = [&](int part) __attribute__((always_inline)) {
    load_tile<6>(b + part * kTileFloats);
    multiply_tile<0, 4, 6>();
    if constexpr (kIsTall) multiply_tile<2, 5, 6>();
    if constexpr (kIsWide) load_tile<7>(b + part * kTileFloats + kHalfFloats);
    if constexpr (kIsWide) multiply_tile<1, 4, 7>();
    if constexpr (kIsTall && kIsWide) multiply_tile<3, 5, 7>();
  };
  clear_tile<0>(), clear_tile<1>(), clear_tile<2>(), clear_tile<3>();
  for (; steps > 0; --steps, a += kSquareFloats, b += kSquareFloats) {
    // Each product keeps one operand of the one before: (2,0) (1,0) (1,1) (0,1) (0,2) (0,0).
    load_tile<6>(b);
    if constexpr (kIsWide) load_tile<7>(b + kHalfFloats);
    with_a(2), with_a(1), next_strip.advance();
    with_b(1), with_a(0), result.advance();
    with_b(2), with_b(0);
  }
  store_tile<0>(sums, kSide);
  store_tile<1>(sums + kTileSide, kSide);
  store_tile<2>(sums + kTileSide * kSide, kSide);
  store_tile<3>(sums + kTileSide * kSide + kTileSide, kSide);
}

// Writes nothing, and returns false, if a sum is not finite. The parts of an infinity are NaN,
// and the scale makes sums overflow early.
bool write_square(const float* sums, int64_t rows, int64_t columns, const Product c) {
  Vec zeros[4] = {};
  for (int64_t i = 0; i < kSide * kSide; i += 4 * kLanes) {
    for (int j = 0; j < 4; ++j) zeros[j] += load(sums + i + j * kLanes) * 0.0f;
  }
  if (sum_lanes(zeros[0] + zeros[1] + zeros[2] + zeros[3]) != 0) return false;
  for (int64_t i = 0; i < rows; ++i) {
    for_each_vector(columns, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
      write_sums(load(sums + i * kSide + j) * (1 / kScale / kScale), c.from(i, j), lanes);
    });
  }
  finish(c, rows, columns);
  return true;
}

// Multiplies the strips [begin, end) of `a` by a block of `b`, whose parts are at `b_parts`.
void sweep(const Matrix& a, int64_t begin, int64_t end, const Matrix& b, const float* b_parts,
           const Product& c, Multiply fallback) {
  static constexpr decltype(&multiply_strips<true, true>) kKernels[2][2] = {
      {multiply_strips<false, false>, multiply_strips<false, true>},
      {multiply_strips<true, false>, multiply_strips<true, true>}};
  thread_local const Scratch<> a_parts(kBlockSteps * kSquareFloats);
  const int64_t steps = ceil_div(b.rows, kSide);
  const Tiles tiles;
  for (int64_t top = begin * kSide; top < end * kSide; top += kSide) {
    const Matrix rows = a.clipped(top, 0, kSide, a.columns);
    split(rows, Side::kLeft, a_parts.data());
    Prefetcher next_strip(a.clipped(top + rows.rows, 0, kSide, a.columns),
                          steps * ceil_div(b.columns, kSide));
    for (int64_t left = 0; left < b.columns; left += kSide) {
      const Matrix columns = b.clipped(0, left, b.rows, kSide);
      const Product square = c.from(top, left);
      alignas(kAlignment) float sums[kSide * kSide];
      kKernels[rows.rows > kTileSide][columns.columns > kTileSide](
          a_parts.data(), b_parts + left / kSide * steps * kSquareFloats, steps, sums, next_strip,
          {{square.data, rows.rows, columns.columns, square.row_stride}, steps});
      if (!write_square(sums, rows.rows, columns.columns, square)) fallback(rows, columns, square);
    }
  }
}

// The parts of all of a `b` that never changes, slice after slice, or null if they are not kept.
const float* remembered_parts(const Matrix& b, int64_t depth) {
  if (!b.memo) return nullptr;
  const int64_t step_floats = ceil_div(b.columns, kSide) * kSquareFloats;
  const int64_t size = ceil_div(b.rows, kSide) * step_floats;
  return b.memo->get(b.key(kSquareFloats), size, [&](float* target) {
    for (int64_t start = 0; start < b.rows; start += depth) {
      split(b.clipped(start, 0, depth, b.columns), Side::kRight,
            target + start / kSide * step_floats);
    }
  });
}

}  // namespace

bool suits(int64_t rows, int64_t depth, int64_t columns) {
  // Measured: splitting or writing an element takes as long as 45 of the unit's multiply-adds,
  // vectors need two to three times as long for theirs, and waking the unit costs microseconds.
  constexpr int64_t kPerElement = 45, kLead = 2, kLeastWork = 1 << 21;
  const int64_t work = rows * depth * columns;
  if (work < kLeastWork || !uses_tile_unit()) return false;
  const int64_t m = round_up(rows, kTileSide), k = round_up(depth, kSide);
  const int64_t n = round_up(columns, kTileSide);
  return m * k * n + kPerElement * (m * k + k * n + m * n) < kLead * work;
}

void multiply(const Matrix& a, const Matrix& b, const Product& c, int64_t threads,
              Multiply fallback) {
  const int64_t depth = piece_size(b.rows, kBlockSteps * kSide, kSide);
  const int64_t steps = ceil_div(depth, kSide);
  // The threads split least when their shares of the result are square.
  const int64_t abreast =
      std::clamp<int64_t>(std::lround(std::sqrt(1.0 * threads * b.columns / a.rows)), 1, threads);
  const int64_t widest = std::min(kBlockSquares / steps, ceil_div(b.columns, abreast * kSide));
  const int64_t width = piece_size(b.columns, widest * kSide, kSide);
  const int64_t strips = ceil_div(a.rows, kSide);
  const int64_t across = ceil_div(b.columns, width);
  const int64_t down = band_count(strips, ceil_div(kPieceSquares, widest * steps), across, threads);
  const float* kept = remembered_parts(b, depth);

  for (int64_t start = 0; start < b.rows; start += depth) {
    const Matrix slice = a.clipped(0, start, a.rows, depth);
    const Product part = for_slice(c, start, slice.columns, b.rows);
    const int64_t strip_floats = ceil_div(slice.columns, kSide) * kSquareFloats;
    std::vector<int64_t> held(threads, -1);  // The first column of each thread's `fresh`.
    parallel_pieces(across * down, threads, [&](int64_t piece, int64_t thread) {
      thread_local const Scratch<> fresh(kBlockSquares * kSquareFloats);
      const int64_t left = piece / down * width, band = piece % down;
      const Matrix block = b.clipped(start, left, depth, width);
      if (!kept && held[thread] != left) {
        split(block, Side::kRight, fresh.data());
        held[thread] = left;
      }
      sweep(slice, strips * band / down, strips * (band + 1) / down, block,
            kept ? kept + left / kSide * strip_floats : fresh.data(), part.from(0, left), fallback);
    });
    if (kept) kept += ceil_div(b.columns, kSide) * strip_floats;
  }
}

}  // namespace sampan::amx
#endif
