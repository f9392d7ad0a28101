// Winograd's method on images that have their channels last, whose filters are transformed once.
//
// Large images go in tiles of 4x4, which take 36 multiplications for each channel in place of 144.
// Their filters are four times the plain ones' size, which the few tiles of a small image would not
// repay reading, so that goes in tiles of 2x2. A piece is a chunk of tiles and a block of outputs.
#include <atomic>
#include <vector>

#include "cpu/conv/correlation.h"
#include "cpu/conv/partition.h"
#include "cpu/conv/winograd/transforms.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/thread_buffer.h"
#include "runtime/memo.h"

namespace sampan::winograd {
namespace {

struct SmallTiles {
  static constexpr int kTile = 2, kSide = 4;
  static Line<4> input(const Line<4>& d) { return from_input(d); }
  static Line<4> filter(const Line<3>& g) { return from_filter(g); }
  static Line<2> output(const Line<4>& m) { return to_output(m); }
};

// Interpolates at 0, kA, -kA, kB, -kB and infinity. These points are exact in binary, and give a
// fraction of the rounding error of the usual 1 and 2.
struct LargeTiles {
  static constexpr int kTile = 4, kSide = 6;
  static constexpr float kA = 0.625f, kB = 1.5f, kAA = kA * kA, kBB = kB * kB;

  [[gnu::always_inline]] static Line<6> input(const Line<6>& d) {
    const Vec even_a = d[4] - kBB * d[2], odd_a = d[3] - kBB * d[1];
    const Vec even_b = d[4] - kAA * d[2], odd_b = d[3] - kAA * d[1];
    return {even_a - kAA * (d[2] - kBB * d[0]),
            even_a + kA * odd_a,
            even_a - kA * odd_a,
            even_b + kB * odd_b,
            even_b - kB * odd_b,
            d[5] - kBB * d[3] - kAA * odd_a};
  }
  static Line<6> filter(const Line<3>& g) {
    const auto at = [&](float x, float other) {
      return (g[0] + x * x * g[2] + x * g[1]) / (2 * x * x * (x * x - other));
    };
    return {g[0] / (kAA * kBB), at(kA, kBB), at(-kA, kBB), at(kB, kAA), at(-kB, kAA), g[2]};
  }
  [[gnu::always_inline]] static Line<4> output(const Line<6>& m) {
    const Vec even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, kA * odd_a + kB * odd_b, kAA * even_a + kBB * even_b,
            m[5] + kA * kAA * odd_a + kB * kBB * odd_b};
  }
};

template <class Tiles>
class Method {
 public:
  Method(const Correlation& problem, const Filters& filters)
      : problem_(problem),
        filters_(filters),
        depth_(problem.inputs()),
        outputs_(problem.outputs()),
        down_(ceil_div(problem.y.shape[3], kTile)),
        across_(ceil_div(problem.y.shape[4], kTile)) {}

  bool run() {
    const Matrix& taps = filters_.first;
    const Derived weights(taps.memo, taps.key(kLanes, -kTile),
                          kPoints * depth_ * round_up(outputs_, kLanes),
                          [&](float* target) { transform_filters(target); });
    const Range tiles{0, problem_.batch() * down_ * across_};
    const int64_t threads = task_count(problem_.multiply_adds() / 2, kProductGrain);
    const int64_t blocks = ceil_div(outputs_, kBlock);
    // Threads that divide the tiles each read all the filters, and the other way round.
    const bool shares_tiles = blocks >= threads && tiles.size() * 4 <= outputs_;
    // The filters are read once for each chunk, so larger ones want longer chunks.
    const int64_t most = std::clamp<int64_t>(outputs_ / 2 / kTileRows * kTileRows, 48, 96);
    int64_t chunks = ceil_div(tiles.size(), most);
    if (!shares_tiles) chunks = std::min(round_up(chunks, threads), tiles.size());
    const int64_t unit = tiles.size() >= 2 * kTileRows * chunks && chunks > threads ? kTileRows : 1;
    const int64_t longest = ceil_div(ceil_div(tiles.size(), unit), chunks) * unit;
    // The spare cache line keeps the points from competing for the same cache sets.
    input_step_ = round_up(longest * depth_, 16) | 16;
    sum_step_ = round_up(longest * std::min(kBlock, round_up(outputs_, kLanes)), 16) | 16;

    std::vector<Held> held(threads);
    std::atomic<bool> is_finite = true;
    // A chunk's blocks are separate pieces only if there are too few chunks to go round.
    const int64_t parts = chunks % threads != 0 && chunks < 4 * threads ? blocks : 1;
    parallel_pieces(chunks * parts, threads, [&](int64_t piece, int64_t thread) {
      float* const inputs = thread_buffer(kPoints * (input_step_ + sum_step_) + depth_);
      float* const sums = inputs + kPoints * input_step_;
      const Range chunk = tiles.part(piece / parts, chunks, unit);
      if (held[thread].replace(piece / parts)) {
        read_inputs(chunk, inputs, sums + kPoints * sum_step_);
      }
      const Range some = Range{0, blocks}.part(piece % parts, parts);
      for (int64_t block = some.begin; block < some.end; ++block) {
        const Range channels{block * kBlock, std::min((block + 1) * kBlock, outputs_)};
        multiply(inputs, chunk.size(), weights.data() + kPoints * depth_ * channels.begin,
                 round_up(channels.size(), kLanes), sums);
        if (!write_outputs(chunk, channels, sums)) is_finite = false;
      }
    });
    return is_finite;
  }

 private:
  static constexpr int kTile = Tiles::kTile, kSide = Tiles::kSide, kPoints = kSide * kSide;
  // Outputs that are computed together. Each block has, for each point, panels of kTileColumns.
  static constexpr int64_t kBlock = 64;
  static constexpr int kVectorsToALine = kAlignment / sizeof(Vec);

  void transform_filters(float* target) const {
    const int64_t vectors = ceil_div(outputs_, kLanes);
    parallel_for(vectors, kMemoryGrain / (kPoints * depth_ * kLanes), [&](int64_t v, int64_t end) {
      for (int64_t left = v * kLanes; left < end * kLanes; left += kLanes) {
        const int64_t block = left / kBlock * kBlock, panel = left / kTileColumns * kTileColumns;
        const int64_t step = depth_ * std::min(kBlock, vectors * kLanes - block);
        const int64_t pitch = std::min<int64_t>(kTileColumns, vectors * kLanes - panel);
        float* row = target + depth_ * (kPoints * block + panel - block) + left - panel;
        for (int64_t input = 0; input < depth_; ++input, row += pitch) {
          alignas(kAlignment) float taps[kTaps * kLanes] = {};
          copy_matrix(filters_.first.clipped(input * kTaps, left, kTaps, kLanes), taps, kLanes);
          map_square<3, kSide, Tiles::filter>(
              [&](int i, int j) { return load(taps + (3 * i + j) * kLanes); },
              [&](int j, const Line<kSide>& column) {
                for (int i = 0; i < kSide; ++i) store(row + (j * kSide + i) * step, column[i]);
              });
        }
      }
    });
  }

  // Calls `body(index, image, top, left)` with the first output of each tile of a chunk.
  void for_each_tile(Range chunk, const auto& body) const {
    for_each_image(chunk, across_, [&](int64_t row, Range columns, int64_t index) {
      for (int64_t j = columns.begin; j < columns.end; ++j) {
        body(index++, row / down_, row % down_ * kTile, j * kTile);
      }
    });
  }

  void read_inputs(Range chunk, float* inputs, float* zeros) const {
    const Array& x = problem_.x;
    const int64_t depth = depth_, step = input_step_, height = x.shape[3], width = x.shape[4];
    std::fill_n(zeros, depth, 0.0f);
    for_each_tile(chunk, [&](int64_t index, int64_t image, int64_t top, int64_t left) {
      top -= problem_.slides[1].before, left -= problem_.slides[2].before;
      const float* pixels[kSide][kSide];
      for (int64_t i = 0, row = top; i < kSide; ++i, ++row) {
        for (int64_t j = 0, column = left; j < kSide; ++j, ++column) {
          const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
          pixels[i][j] =
              is_inside ? x.data() + ((image * height + row) * width + column) * depth : zeros;
        }
      }
      // The last channels may be transformed twice.
      for (int64_t lane = 0; lane < depth; lane += kLanes) {
        const int64_t channel = std::min(lane, depth - kLanes);
        float* target = inputs + index * depth + channel;
        // The processor cannot follow so many strides, so the next tile's new pixels are fetched.
        for (int i = lane / kLanes % kVectorsToALine; i < kSide; i += kVectorsToALine) {
#pragma GCC unroll 4
          for (int j = 2; j < kSide; ++j)
            __builtin_prefetch(pixels[i][j] + kTile * depth + lane, 0, 2);
        }
        map_square<kSide, kSide, Tiles::input>(
            [&](int i, int j)
                __attribute__((always_inline)) { return load(pixels[i][j] + channel); },
            [&](int, const Line<kSide>& column) __attribute__((always_inline)) {
#pragma GCC unroll 6
              for (int i = 0; i < kSide; ++i, target += step) store(target, column[i]);
            });
      }
    });
  }

  void multiply(const float* inputs, int64_t tiles, const float* weights, int64_t width,
                float* sums) const {
    for (int point = 0; point < kPoints; ++point, inputs += input_step_, sums += sum_step_) {
      for (int64_t left = 0; left < width; left += kTileColumns) {
        const int64_t pitch = std::min<int64_t>(kTileColumns, width - left);
        gemm_serial(Matrix{inputs, tiles, depth_, depth_}, {weights, depth_, pitch, pitch},
                    {sums + left, width});
        weights += depth_ * pitch;
      }
    }
  }

  // Returns whether the outputs are finite. The transforms subtract neighbours, so they turn an
  // infinity into NaN and spread it over the tile.
  bool write_outputs(Range chunk, Range channels, const float* sums) const {
    const Array& y = problem_.y;
    const Epilogue epilogue = *problem_.epilogue;
    const int64_t step = sum_step_, outputs = outputs_, row_size = y.shape[4] * outputs;
    Vec zeros{};
    for_each_tile(chunk, [&](int64_t index, int64_t image, int64_t top, int64_t left) {
      const int64_t height = std::min<int64_t>(kTile, y.shape[3] - top);
      const int64_t width = std::min<int64_t>(kTile, y.shape[4] - left);
      float* const first = y.data() + (image * y.shape[3] + top) * row_size + left * outputs;
      const float* source = sums + index * round_up(channels.size(), kLanes);
      for (int64_t channel = channels.begin; channel < channels.end;
           channel += kLanes, source += kLanes) {
        const int64_t lanes = std::min<int64_t>(kLanes, channels.end - channel);
        const Vec bias = filters_.bias ? load(filters_.bias + channel, lanes) : Vec{};
        Vec tile[kTile * kTile];
        map_square<kSide, kTile, Tiles::output>(
            [&](int i, int j)
                __attribute__((always_inline)) { return load(source + (j * kSide + i) * step); },
            [&](int j, const Line<kTile>& column) __attribute__((always_inline)) {
              Vec total = {};
#pragma GCC unroll 4
              for (int i = 0; i < kTile; ++i) total += tile[i * kTile + j] = column[i] + bias;
              zeros += total * 0.0f;
            });
        epilogue.apply_to_sums(tile);
        for (int64_t i = 0; i < height; ++i) {
          for (int64_t j = 0; j < width; ++j) {
            float* const target = first + i * row_size + j * outputs + channel;
            store(target, tile[i * kTile + j], lanes);
            prefetch_to_write(target + kTile * outputs);
          }
        }
      }
      for (int64_t i = 0; i < height && !epilogue.fits_registers(); ++i) {
        epilogue.apply(first + i * row_size + channels.begin, width, outputs, channels.size());
      }
    });
    return sum_lanes(zeros) == 0;
  }

  const Correlation& problem_;
  const Filters& filters_;
  const int64_t depth_, outputs_, down_, across_;
  int64_t input_step_ = 0, sum_step_ = 0;  // From one point's matrix to the next.
};

}  // namespace

bool correlate_last(const Correlation& problem, const Filters& filters) {
  if (sizes_of(problem).float_tile() == 4) return Method<LargeTiles>(problem, filters).run();
  return Method<SmallTiles>(problem, filters).run();
}

}  // namespace sampan::winograd
