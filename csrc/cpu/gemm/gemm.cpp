// Blocks the matrix product for the caches and splits it among threads.
//
// A block of `b` is packed to stay in the second-level cache. A few rows of `a` at a time, which
// stay in the first, sweep across it, so `a` is seldom copied and the result is written along rows.
// A `b` that never changes is packed once, in blocks that stay in the first-level cache.
#include "cpu/gemm/gemm.h"

#include "cpu/gemm/amx/product.h"
#include "cpu/gemm/cells.h"
#include "cpu/gemm/gemv.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/gemm/pack.h"
#include "cpu/gemm/slices.h"
#include "cpu/gemm/split_k.h"
#include "cpu/gemm/tall.h"
#include "runtime/allocator.h"
#include "runtime/dims.h"
#include "runtime/memo.h"

namespace sampan {
namespace {

// A packed block of `b` takes half of the smallest common second-level cache, which is 1 MiB beside
// AVX-512 and 512 KiB elsewhere.
constexpr int64_t kBlockFloats = (kLanes == 16 ? 128 : 64) << 10;
// A `b` that is packed already goes in blocks for the first-level cache instead. They take two
// thirds of the 48 KiB that recent processors with AVX-512 have, and elsewhere half of 32 KiB.
constexpr int64_t kSmallBlockFloats = (kLanes == 16 ? 8 : 4) << 10;
constexpr int64_t kSmallBlockDepth = std::min(kBlockDepth, kSmallBlockFloats / kTileColumns);
// With fewer rows of `a` to a small block, memory could not deliver the next one in time.
constexpr int64_t kFewestSweptRows = 96;
// Rows of a column-major `a` that are copied together: whole tiles, and whole cache lines.
constexpr int64_t kBandRows = 48;
// A band that meets this many panels repays being transposed. A cache line of padding spreads its
// rows over the cache's sets.
constexpr int64_t kManyPanels = 8, kBandRowStride = kBlockDepth + 16;
// Rows of an unpacked `b` that are read side by side: few enough for the prefetcher to follow.
constexpr int64_t kStreamDepth = 16;
// A `b` that spans no more than this sits in the first-level cache as it is.
constexpr int64_t kResidentFloats = 8 << 10;

// Each thread's own buffers, which stay warm in its cache from one product to the next.
struct Workspace {
  Scratch<> panels{size_t(kBlockFloats)}, band{size_t(kBandRows * kBandRowStride)};
};

Workspace& workspace() {
  thread_local Workspace instance;
  return instance;
}

void pack(const Matrix b, float* target) {
  const int64_t panel_stride = b.rows * kTileColumns;
  int64_t left = 0;
  if (b.column_stride == 1) {
    // A few rows at a time, to read the source in the order of its memory.
    left = b.columns / kTileColumns * kTileColumns;
    for (int64_t top = 0; top < b.rows; top += 8) {
      const int64_t bottom = std::min(top + 8, b.rows);
      for (int64_t j = 0; j < left; j += kTileColumns) {
        for (int64_t k = top; k < bottom; ++k) {
          for (int lane = 0; lane < kTileColumns; lane += kLanes) {
            store(target + j * b.rows + k * kTileColumns + lane, load(b.row(k) + j + lane));
          }
        }
      }
    }
  }
  for (; left < b.columns; left += kTileColumns) {
    const int64_t width = std::min<int64_t>(kTileColumns, b.columns - left);
    float* panel = target + left * b.rows;
    // Stale lanes would not reach the result, but a subnormal among them would slow it down.
    if (width % kLanes) std::fill_n(panel, panel_stride, 0.0f);
    copy_matrix(b.block(0, left, b.rows, width), panel, kTileColumns);
  }
}

// A tile whose last vector is partly outside the result.
template <class Left>
void multiply_ragged(const Left& a, const Panels& b, int64_t width, const Product c,
                     LookAhead& ahead) {
  alignas(kAlignment) float tile[kTileRows * kTileColumns];
  tile_function<Left>(a.rows, ceil_div(width, kLanes))(a, b, 1, {tile, kTileColumns}, ahead);
  for (int64_t i = 0; i < a.rows; ++i) {
    for_each_vector(width, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
      write_sums(load(tile + i * kTileColumns + j), c.from(i, j), lanes);
    });
  }
}

template <class Left>
void multiply_panels(const Left& a, const Panels& b, int64_t width, const Product& c) {
  const int64_t whole = width / kTileColumns, rest = width % kTileColumns;
  const int64_t panels = ceil_div(width, kTileColumns);
  LookAhead ahead{reinterpret_cast<const char*>(b.data), 0};
  if (b.has_sequel) {
    const int64_t row_bytes = b.row_stride * sizeof(float);
    ahead = {ahead.next + panels * a.columns * row_bytes,
             ceil_div(row_bytes, ceil_div(a.rows, kTileRows))};
  }
  for (int64_t top = 0, height; top < a.rows; top += height) {
    // The last tiles share their rows evenly, since a low one cannot hide the latency of its sums.
    const int64_t remaining = a.rows - top;
    height = remaining > 4 * kTileRows ? kTileRows : piece_size(remaining, kTileRows);
    const Left strip = a.block(top, 0, height, a.columns);
    const Product row = c.from(top, 0), edge = c.from(top, width - rest);
    if (whole) tile_function<Left>(height, kTileVectors)(strip, b, whole, row, ahead);
    if (rest % kLanes) {
      multiply_ragged(strip, b.from(whole), rest, edge, ahead);
    } else if (rest) {
      tile_function<Left>(height, rest / kLanes)(strip, b.from(whole), 1, edge, ahead);
    }
    finish(row, height, width);
  }
}

Matrix copied(const Matrix& source, float* target, int64_t row_stride) {
  copy_matrix(source, target, row_stride);
  return {target, source.rows, source.columns, row_stride};
}

// Each column of a column-major `a` is another cache line, and those a power of two apart evict
// one another. So one that will be swept many times is first copied, a band at a time.
// Transposed as well, a tile's rows take a third as many lines of the first-level cache.
void multiply_block(const Matrix& a, const Panels& b, int64_t width, const Product& c) {
  if (a.column_stride <= kBandRows || a.columns <= 32 || a.row_stride != 1) {
    return multiply_panels(a, b, width, c);
  }
  float* band = workspace().band.data();
  for (int64_t top = 0; top < a.rows; top += kBandRows) {
    const Matrix rows = a.clipped(top, 0, kBandRows, a.columns);
    const Matrix copy = width >= kManyPanels * kTileColumns
                            ? copied(rows, band, kBandRowStride)
                            : copied(rows.transposed(), band, kBandRows).transposed();
    multiply_panels(copy, b, width, c.from(top, 0));
  }
}

void multiply_block(const GatheredMatrix& a, const Panels& b, int64_t width, const Product& c) {
  multiply_panels(a, b, width, c);
}

// Multiplies a band of rows at a time. Meanwhile it fetches the next band, which after the last is
// the first of `next_a`, and `next_b`. They are often in main memory or in another core's cache.
void multiply_and_prefetch(const Matrix& a, const Panels& b, int64_t width, const Product& c,
                           const Matrix& next_a, const Matrix& next_b) {
  // A single band, or a narrow one, is over too soon to hide the fetching of a block.
  if (a.rows <= kBandRows || width < 64) return multiply_block(a, b, width, c);
  const auto turns = [&](int64_t rows) {
    return ceil_div(rows, kTileRows) * ceil_div(width, kTileColumns) *
           ceil_div(a.columns, kStepsPerTurn);
  };
  const int64_t height = piece_size(a.rows, kBandRows, kTileRows);
  std::array<Prefetcher, 2> upcoming{Prefetcher(), Prefetcher(next_b, turns(a.rows))};
  Panels panels = b;
  panels.upcoming = &upcoming;
  for (int64_t top = 0; top < a.rows; top += height) {
    const Matrix band = a.clipped(top, 0, height, a.columns);
    const Matrix next = top + height < a.rows ? a.clipped(top + height, 0, height, a.columns)
                                              : next_a.clipped(0, 0, height, next_a.columns);
    upcoming[0] = Prefetcher(next, turns(band.rows));
    multiply_block(band, panels, width, c.from(top, 0));
  }
}

// How `b` is cut into blocks of at most `floats`. They go down each column of blocks in turn.
struct Blocking {
  Blocking(const Matrix& b, int64_t deepest, int64_t floats)
      : b(b),
        depth(piece_size(b.rows, deepest)),
        width(piece_size(b.columns, floats / (depth * kTileColumns) * kTileColumns, kTileColumns)) {
  }

  // Calls `step(top, block)` for the blocks that start at the column `left`.
  void for_each_block(int64_t left, const auto& step) const {
    for (int64_t top = 0; top < b.rows; top += depth) {
      step(top, b.clipped(top, left, depth, width));
    }
  }

  const Matrix b;
  const int64_t depth, width;
};

int64_t packed_size(const Matrix& b) { return b.rows * round_up(b.columns, kTileColumns); }

// The product for a `b` that has a memo. Each block is swept with as many rows of `a` as stay in
// the second-level cache. The blocks are the same when the memo is full, so the result's bits are.
template <class Left>
void multiply_remembered(const Left& a, const Matrix& b, const Product& c, int64_t threads) {
  const Blocking blocking(b, kSmallBlockDepth, kSmallBlockFloats);
  const float* kept = b.memo->get(b.key(kTileColumns), packed_size(b), [&](float* target) {
    for (int64_t left = 0; left < b.columns; left += blocking.width) {
      blocking.for_each_block(left, [&](int64_t, const Matrix& block) {
        pack(block, target);
        target += packed_size(block);
      });
    }
  });
  const int64_t most = std::max(kBlockFloats / (b.rows + b.columns), kFewestSweptRows);
  const int64_t across = ceil_div(b.columns, blocking.width);
  const int64_t down = band_count(a.rows, most, across, threads);
  parallel_pieces(down * across, threads, [&](int64_t piece, int64_t) {
    const int64_t band = piece / across, left = piece % across * blocking.width;
    const int64_t row = a.rows * band / down, height = a.rows * (band + 1) / down - row;
    float* const fresh = kept ? nullptr : workspace().panels.data();
    const float* next = kept ? kept + left * b.rows : nullptr;
    blocking.for_each_block(left, [&](int64_t top, const Matrix& block) {
      if (!kept) pack(block, fresh);
      const Panels panels{kept ? next : fresh, kTileColumns, block.rows * kTileColumns,
                          kept != nullptr};
      multiply_block(a.block(row, top, height, block.rows), panels, block.columns,
                     for_slice(c.from(row, left), top, block.rows, b.rows));
      if (kept) next += packed_size(block);
    });
  });
}

template <class Left>
void multiply_packed(const Left& a, const Matrix& b, const Product& c) {
  if (b.memo) return multiply_remembered(a, b, c, 1);
  const Blocking blocking(b, kBlockDepth, kBlockFloats);
  float* const packed = workspace().panels.data();
  for (int64_t left = 0; left < b.columns; left += blocking.width) {
    blocking.for_each_block(left, [&](int64_t top, const Matrix& block) {
      pack(block, packed);
      const Left slice = a.block(0, top, a.rows, block.rows);
      const Panels panels{packed, kTileColumns, block.rows * kTileColumns};
      const Product part = for_slice(c.from(0, left), top, block.rows, b.rows);
      if constexpr (std::is_same_v<Left, Matrix>) {
        const int64_t next_top = (top + block.rows) % b.rows;
        const Matrix next = b.clipped(next_top, next_top ? left : left + block.columns,
                                      blocking.depth, blocking.width);
        multiply_and_prefetch(slice, panels, block.columns, part,
                              a.block(0, next_top, next.columns ? a.rows : 0, next.rows), next);
      } else {
        multiply_block(slice, panels, block.columns, part);
      }
    });
  }
}

template <class Left>
void multiply(const Left& a, const Matrix& b, const Product& c) {
  const bool is_one_panel = b.columns <= b.row_stride && b.row_stride <= kTileColumns;
  const bool is_resident = is_one_panel || b.rows * std::abs(b.row_stride) <= kResidentFloats;
  int64_t direct = 0;  // The columns of `b` that are read where they lie.
  if (b.column_stride == 1 && (is_resident || a.rows <= kFewRows)) {
    direct = b.columns % kLanes ? b.columns / kTileColumns * kTileColumns : b.columns;
  }
  if (direct > 0) {
    const int64_t limit = is_one_panel                                ? kSmallBlockDepth
                          : is_resident || direct <= 4 * kTileColumns ? kBlockDepth
                                                                      : kStreamDepth;
    for_each_slice(b.rows, limit, c, [&](int64_t start, int64_t depth, const Product& part) {
      const Panels panels{b.row(start), b.row_stride, kTileColumns, is_one_panel};
      multiply_block(a.block(0, start, a.rows, depth), panels, direct, part);
    });
  }
  if (direct < b.columns) {
    multiply_packed(a, b.block(0, direct, b.rows, b.columns - direct), c.from(0, direct));
  }
}

// Returns false, having done nothing, if vectors would be faster.
bool multiply_on_tile_unit(const Matrix& a, const Matrix& b, const Product& c, int64_t threads) {
  if constexpr (amx::kIsBuilt) {
    // Vectors read a remembered `b` as it is. Split, it is half as large again, which fewer rows
    // than this do not repay.
    constexpr int64_t kFewestRows = 256;
    if (b.memo && a.rows < kFewestRows) return false;
    if (!amx::suits(a.rows, a.columns, b.columns)) return false;
    amx::multiply(a, b, c, threads, multiply<Matrix>);
  }
  return amx::kIsBuilt;
}

// A result with at most this many rows or columns would leave most of a tile idle.
constexpr int64_t kThin = 4;

}  // namespace

void gemm_serial(const Matrix& a, const Matrix& b, const Product& c) {
  if (multiply_on_tile_unit(a, b, c, 1)) return;
  if (a.column_stride == 1 && a.columns >= 4 * kLanes) {
    // Dot products also spare `b` a transposition, and long ones repay summing their lanes.
    const int64_t thin = a.columns >= 16 * kLanes ? std::max<int64_t>(kThin, kLanes - 1) : kThin;
    if (b.row_stride == 1 && std::min(a.rows, b.columns) <= (b.memo ? kThin : thin))
      return multiply_by_dots(a, b, c);
    if (b.columns <= kThin && a.rows > kThin) {
      const Scratch<> columns(b.rows * b.columns);
      return multiply_by_dots(a, copied(b.transposed(), columns.data(), b.rows).transposed(), c);
    }
  }
  if (b.columns == 1 && a.rows > 1 && a.row_stride == 1 && c.row_stride == 1 && !c.addend.data) {
    // A column is laid out like a row, so it can be computed as one.
    return gemm_serial(b.transposed(), a.transposed(), {c.data, a.rows, {}, c.epilogue});
  }
  if (a.rows == 1 && b.column_stride == 1 && b.columns > 4 * kTileColumns) {
    return multiply_by_rows(a, b, c);
  }
  multiply(a, b, c);
}

void gemm_serial(const GatheredMatrix& a, const Matrix& b, const Product& c) { multiply(a, b, c); }

PackedOperand::PackedOperand(const Matrix& b, int64_t rows_to_come)
    : b_(b), is_packed_(rows_to_come > kFewRows), panels_(is_packed_ ? packed_size(b) : 0) {
  if (is_packed_) pack(b, panels_.data());
}

void PackedOperand::multiply(const Matrix& a, int64_t top, int64_t left, int64_t columns,
                             const Product& c) const {
  const Matrix b = b_.block(top, left, a.columns, columns);
  if (!is_packed_) return gemm_serial(a, b, c);
  const Blocking blocking(b, kSmallBlockDepth, kSmallBlockFloats);
  for (int64_t j = 0; j < columns; j += blocking.width) {
    blocking.for_each_block(j, [&](int64_t k, const Matrix& block) {
      const float* first = panels_.data() + (left + j) * b_.rows + (top + k) * kTileColumns;
      multiply_panels(a.block(0, k, a.rows, block.rows),
                      {first, kTileColumns, b_.rows * kTileColumns}, block.columns,
                      for_slice(c.from(0, j), k, block.rows, a.columns));
    });
  }
}

void gemm(const Matrix& a, const Matrix& b, const Product& c) {
  const int64_t m = a.rows, n = b.columns, tasks = product_tasks(a, n);
  if (multiply_tall(a, b, c, tasks)) return;
  if (multiply_on_tile_unit(a, b, c, tasks)) return;
  if (suits_split_k(a, b)) return multiply_split_k(a, b, c, tasks);
  if (tasks == 1) return gemm_serial(a, b, c);
  if (b.memo && m > kFewRows && n >= kTileColumns) return multiply_remembered(a, b, c, tasks);

  for_each_cell(m, n, 1, tasks,
                [&](int64_t top, int64_t left, int64_t height, int64_t width, int64_t) {
                  gemm_serial(a.block(top, 0, height, a.columns), b.block(0, left, b.rows, width),
                              c.from(top, left));
                });
}

void gemm(const Matrix& a, int64_t columns, const Pack& pack, const Product& c) {
  constexpr int64_t kBlockWidth = kBlockFloats / kBlockDepth;
  const auto multiply_cell = [&](int64_t row, int64_t column, int64_t height, int64_t cell_width,
                                 int64_t) {
    float* const packed = workspace().panels.data();
    for (int64_t left = column; left < column + cell_width; left += kBlockWidth) {
      const int64_t width = std::min(kBlockWidth, column + cell_width - left);
      for (int64_t top = 0; top < a.columns; top += kBlockDepth) {
        const int64_t depth = std::min(kBlockDepth, a.columns - top);
        pack({top, left, depth, width}, packed);
        multiply_block(a.block(row, top, height, depth),
                       {packed, kTileColumns, depth * kTileColumns}, width,
                       for_slice(c.from(row, left), top, depth, a.columns));
      }
    }
  };
  for_each_cell(a.rows, columns, 1, product_tasks(a, columns), multiply_cell);
}

}  // namespace sampan
