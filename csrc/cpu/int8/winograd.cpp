// Winograd's F(4x4, 3x3) in whole numbers, which gives the very sums that the plain method does.
//
// It interpolates at 0, 1, -1, 2, -2 and infinity. Each axis is scaled by 24 to clear the
// fractions, and a transformed level or weight still fits int16. Their sums may wrap around, and
// end as 576 times the result, modulo 2^32. The factor 9 has an inverse, and 64 costs six bits.
#include "cpu/int8/winograd.h"

#include <vector>

#include "cpu/conv/partition.h"
#include "cpu/conv/winograd/transforms.h"
#include "cpu/copy.h"
#include "cpu/int8/dot.h"
#include "cpu/int8/levels.h"
#include "cpu/int8/requantize.h"
#include "cpu/int8/weights.h"
#include "cpu/thread_buffer.h"

namespace sampan::int8 {
namespace {

constexpr int kTile = 4, kSide = 6, kPoints = kSide * kSide, kTaps = 9;
constexpr int kLostBits = 6;
constexpr uint32_t kInverseOfNine = 0x38e38e39;
static_assert(9 * kInverseOfNine == 1);

constexpr TileShape kShape = tile_shape(Method::kWords);
// A piece is a chunk of tiles and a block of outputs.
constexpr int64_t kLongestChunk = 4 * kShape.rows, kBlock = std::max<int64_t>(kShape.columns, 32);
constexpr int kWords = kLanesOf<int16_t>;

template <class T>
using Line = std::array<T, kSide>;

// Grows a level at most tenfold.
[[gnu::always_inline]] inline Line<ShortVec> from_input(const Line<ShortVec>& d) {
  const ShortVec even = d[4] - 4 * d[2], odd = d[3] - 4 * d[1];
  const ShortVec far_even = d[4] - d[2], far_odd = 2 * (d[3] - d[1]);
  return {4 * (d[0] - d[2]) + far_even, even + odd,         even - odd,
          far_even + far_odd,           far_even - far_odd, d[5] - d[3] - 2 * far_odd};
}

// Grows a weight at most twelvefold. The last point leaves a factor of 4 to `to_output`.
[[gnu::always_inline]] inline Line<ShortVec> from_filter(const std::array<ShortVec, 3>& g) {
  const ShortVec even = g[0] + g[2], far_even = g[0] + 4 * g[2];
  return {
      6 * g[0], -4 * (even + g[1]), -4 * (even - g[1]), far_even + 2 * g[1], far_even - 2 * g[1],
      6 * g[2]};
}

[[gnu::always_inline]] inline std::array<WrappingVec, kTile> to_output(const Line<WrappingVec>& m) {
  const WrappingVec even = m[1] + m[2], odd = m[1] - m[2];
  const WrappingVec far_even = m[3] + m[4], far_odd = 2 * (m[3] - m[4]);
  return {m[0] + even + far_even, odd + far_odd, even + 4 * far_even, odd + 4 * (far_odd + m[5])};
}

template <class Vector>
[[gnu::always_inline]] inline Vector load_as(const void* source) {
  Vector x;
  std::memcpy(&x, source, sizeof x);
  return x;
}

// Whether the sum of any levels leaves room for the bits that are lost.
bool has_small_sums(const Array& weight) {
  const Derived answer(weight.storage->memo.get(), key_of(weight, kSumsKey), 1, [&](float* target) {
    const int64_t depth = weight.shape[1] * kTaps;
    int32_t most = 0;
    for (int64_t output = 0; output < weight.shape[0]; ++output) {
      const int8_t* const row = weight.data<int8_t>() + output * depth;
      int32_t total = 0;
      for (int64_t k = 0; k < depth; ++k) total += std::abs(row[k]);
      most = std::max(most, total);
    }
    *target = most <= (INT32_MAX >> kLostBits) / 128;
  });
  return *answer.data();
}

class Convolution {
 public:
  Convolution(const Call& call, const Correlation& problem)
      : problem_(problem),
        x_(contiguous(call.inputs[0])),
        requantization_(call),
        depth_(problem.inputs()),
        outputs_(problem.outputs()),
        steps_(ceil_div(depth_, 2)),
        pitch_(round_up(depth_, kWords)),
        down_(ceil_div(problem.y.shape[3], kTile)),
        across_(ceil_div(problem.y.shape[4], kTile)) {}

  void run(const Array& weight) {
    const int64_t column_size = kPoints * (steps_ + 1);
    const Derived filters(weight.storage->memo.get(), key_of(weight, kWinogradKey),
                          column_size * round_up(outputs_, kShape.columns), [&](float* target) {
                            transform_filters(weight, reinterpret_cast<int32_t*>(target));
                          });
    const auto* const panels = reinterpret_cast<const int32_t*>(filters.data());
    const Range tiles{0, problem_.batch() * down_ * across_};
    const int64_t threads = task_count(problem_.multiply_adds() / 2, kProductGrain);
    const int64_t chunks = ceil_div(tiles.size(), kLongestChunk);
    const int64_t blocks = ceil_div(outputs_, kBlock);
    // The spare cache line keeps the points from competing for the same cache sets.
    input_step_ = round_up(kLongestChunk * pitch_, 32) | 32;

    std::vector<Held> held(threads);
    parallel_pieces(chunks * blocks, threads, [&](int64_t piece, int64_t thread) {
      auto* const sums =
          reinterpret_cast<int32_t*>(thread_buffer(kPoints * (kSumStep + input_step_ / 2)));
      auto* const inputs = reinterpret_cast<int16_t*>(sums + kPoints * kSumStep);
      const Range chunk = tiles.part(piece / blocks, chunks, kShape.rows);
      if (held[thread].replace(piece / blocks)) read_inputs(chunk, inputs);
      const int64_t left = piece % blocks * kBlock, width = std::min(kBlock, outputs_ - left);
      multiply(inputs, chunk.size(), panels + left * column_size, width, sums);
      write_outputs(chunk, left, width, sums);
    });
  }

 private:
  static constexpr int64_t kSumStep = kLongestChunk * kBlock + 16;

  // A block has, for each point, the panels of its columns.
  void transform_filters(const Array& weight, int32_t* panels) const {
    const int64_t columns = round_up(outputs_, kShape.columns), size = steps_ + 1;
    parallel_for(columns / kLanes, kMemoryGrain / (kPoints * size), [&](int64_t v, int64_t end) {
      for (int64_t left = v * kLanes; left < end * kLanes; left += kLanes) {
        const int64_t block = left / kBlock * kBlock, within = left % kShape.columns;
        const int64_t point_step = size * std::min(kBlock, columns - block);
        int32_t* row = panels + size * (kPoints * block + left - within - block) + within;
        // The initial sums are transformed from weights of zero.
        for (int64_t input = -2; input < depth_; input += 2, row += kShape.columns) {
          ShortVec taps[kTaps] = {};
          for (int lane = 0; lane < kWords && input >= 0; ++lane) {
            const int64_t output = left + lane / 2, channel = input + lane % 2;
            if (output >= outputs_ || channel >= depth_) continue;
            const int8_t* const filter =
                weight.data<int8_t>() + (output * depth_ + channel) * kTaps;
            unrolled<kTaps>([&](int tap) { taps[tap][lane] = filter[tap]; });
          }
          winograd::map_square<3, kSide, from_filter>(
              [&](int i, int j) { return taps[3 * i + j]; },
              [&](int j, const Line<ShortVec>& column) {
                unrolled<kSide>(
                    [&](int i) { store(row + (j * kSide + i) * point_step, IntVec(column[i])); });
              });
        }
      }
    });
  }

  // Calls `body(index, image, top, columns)` for each row of a chunk's tiles.
  void for_each_row(Range chunk, const auto& body) const {
    for_each_image(chunk, across_, [&](int64_t row, Range columns, int64_t index) {
      body(index, row / down_, row % down_ * kTile, columns);
    });
  }

  [[gnu::flatten]] void read_inputs(Range chunk, int16_t* inputs) const {
    const int64_t depth = depth_, step = input_step_, height = x_.shape[1], width = x_.shape[2];
    const std::vector<int8_t> zeros(depth);
    for_each_row(chunk, [&](int64_t index, int64_t image, int64_t top, Range columns) {
      for (int64_t tile = columns.begin; tile < columns.end; ++tile, ++index) {
        const int8_t* pixels[kSide][kSide];
        for (int64_t i = 0, row = top - problem_.slides[1].before; i < kSide; ++i, ++row) {
          for (int64_t j = 0, at = tile * kTile - problem_.slides[2].before; j < kSide; ++j, ++at) {
            const bool is_inside = row >= 0 && row < height && at >= 0 && at < width;
            pixels[i][j] = is_inside
                               ? x_.data<int8_t>() + ((image * height + row) * width + at) * depth
                               : zeros.data();
          }
        }
        // The last channels may be transformed twice.
        for (int64_t lane = 0; lane < depth; lane += kWords) {
          const int64_t channel = std::min(lane, depth - kWords);
          int16_t* target = inputs + index * pitch_ + channel;
          winograd::map_square<kSide, kSide, from_input>(
              [&](int i, int j) {
                return widened(load_as<Vector<int8_t, kWords>>(pixels[i][j] + channel));
              },
              [&](int, const Line<ShortVec>& column) {
                unrolled<kSide>([&](int i) { store(target, column[i]), target += step; });
              });
        }
      }
    });
  }

  void multiply(const int16_t* inputs, int64_t tiles, const int32_t* panels, int64_t width,
                int32_t* sums) const {
    const int64_t point_step = (steps_ + 1) * round_up(width, kShape.columns);
    for (int point = 0; point < kPoints; ++point) {
      const int32_t* const own = panels + point * point_step;
      Prefetch prefetch{reinterpret_cast<const char*>(own + point_step),
                        ceil_div(4 * kShape.columns, ceil_div(tiles, kShape.rows))};
      const auto* const rows = reinterpret_cast<const uint8_t*>(inputs + point * input_step_);
      multiply_panels(Method::kWords,
                      {rows, 2 * pitch_, own, steps_, 0, sums + point * kSumStep, kBlock}, tiles,
                      width, prefetch);
    }
  }

  [[gnu::flatten]] void write_outputs(Range chunk, int64_t left, int64_t width,
                                      const int32_t* sums) const {
    const int64_t lines = problem_.y.shape[3], pixels = problem_.y.shape[4];
    const int64_t stride = round_up(width, kLanes);
    for_each_row(chunk, [&](int64_t index, int64_t image, int64_t top, Range columns) {
      alignas(kAlignment) int32_t results[kTile][kLongestChunk * kTile * kBlock];
      for (int64_t tile = 0; tile < columns.size(); ++tile) {
        for (int64_t lane = 0; lane < width; lane += kLanes) {
          const int32_t* const source = sums + (index + tile) * kBlock + lane;
          winograd::map_square<kSide, kTile, to_output>(
              [&](int i, int j) {
                return load_as<WrappingVec>(source + (j * kSide + i) * kSumStep);
              },
              [&](int j, const std::array<WrappingVec, kTile>& column) {
                unrolled<kTile>([&](int i) {
                  store(results[i] + (tile * kTile + j) * stride + lane,
                        IntVec(column[i] * kInverseOfNine) >> kLostBits);
                });
              });
        }
      }
      const int64_t first = columns.begin * kTile, last = std::min(columns.end * kTile, pixels);
      for (int64_t i = 0; i < std::min<int64_t>(kTile, lines - top); ++i) {
        requantization_.apply(results[i], stride, (image * lines + top + i) * pixels + first, left,
                              last - first, width);
      }
    });
  }

  const Correlation& problem_;
  const Array x_;
  const Requantization requantization_;
  const int64_t depth_, outputs_, steps_, pitch_, down_, across_;
  int64_t input_step_ = 0;  // From one point's matrix to the next.
};

}  // namespace

bool correlate_by_winograd(const Call& call, const Correlation& problem) {
  // Dot products of bytes are faster still, and a filter must be transformed only once.
  if (!kHasPairs || has_dot_products() || uses_tile_unit()) return false;
  const Array& weight = call.inputs[1];
  if (weight.dtype != DType::kInt8 || !weight.is_contiguous() || !weight.storage->memo)
    return false;
  if (!problem.is_dense_3x3()) return false;
  if (!winograd::sizes_of(problem).suit_levels() || !has_small_sums(weight)) return false;
  Convolution(call, problem).run(weight);
  return true;
}

}  // namespace sampan::int8
