// Pooling of images that have their channels last, so that a vector holds one pixel's channels.
#include <limits>
#include <vector>

#include "cpu/pixels.h"
#include "cpu/pool/windows.h"
#include "cpu/simd/simd.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

template <bool kIsMax>
void pool_last(const Call& call) {
  const Array x = contiguous(call.inputs[0]), &y = call.outputs[0];
  const int64_t channels = x.shape[3];
  const Dims from{x.shape[0], 1, x.shape[1], x.shape[2]}, to{y.shape[0], 1, y.shape[1], y.shape[2]};
  const PoolingWindows windows = kIsMax ? PoolingWindows(from, to, call.attributes)
                                        : averaging_windows(from, to, call.attributes);
  const PoolingAxis& across = windows.width;
  const int64_t rows = x.shape[0] * windows.output_rows();
  const Vec start = splat(kIsMax ? -std::numeric_limits<float>::infinity() : 0);
  const auto combine = [](Vec a, Vec b) { return kIsMax ? max_or_nan(a, b) : a + b; };
  parallel_for(rows, rows * kMemoryGrain / x.numel(), [&](int64_t begin, int64_t end) {
    float* target = y.data() + begin * across.count() * channels;
    windows.for_each_row(begin, end, [&](const PoolingWindows::Row& row) {
      const float* image = x.data() + row.channel * windows.input_size() * channels;
      for (int64_t column = 0; column < across.count(); ++column, target += channels) {
        const auto [left, right] = across.windows[column];
        const float divisor = windows.divisor(row) * across.divisors[column];
        const auto pool = [&]<int kVectors>(int64_t channel, auto lanes) {
          Vec totals[kVectors];
          std::ranges::fill(totals, start);
          windows.for_each_source(row, [&](int64_t offset) {
            // A total for each row keeps the rounding error of a large window small.
            Vec line[kVectors];
            std::ranges::fill(line, start);
            for (int64_t j = left; j < right; ++j) {
              const float* source = image + (offset + j) * channels + channel;
              for (int v = 0; v < kVectors; ++v) {
                line[v] = combine(line[v], load(source + v * kLanes, lanes));
              }
            }
            for (int v = 0; v < kVectors; ++v) totals[v] = combine(totals[v], line[v]);
          });
          for (int v = 0; v < kVectors; ++v) {
            store(target + channel + v * kLanes, kIsMax ? totals[v] : totals[v] / divisor, lanes);
          }
        };
        // Four vectors at a time hide one another's latency.
        int64_t done = 0;
        for (; done + 4 * kLanes <= channels; done += 4 * kLanes) {
          pool.template operator()<4>(done, kLanes);
        }
        for_each_vector(channels - done, [&](int64_t channel, auto lanes) {
          pool.template operator()<1>(done + channel, lanes);
        });
      }
    });
  });
}

// Threads divide the pixels, as in the convolutions around it, so none reads another core's cache.
// Sums go by blocks and then by pieces, which keeps their rounding error small.
void global_average_last(const Call& call) {
  constexpr int64_t kBlock = 32, kLongest = 64 * kBlock;
  const Array x = pixel_rows(call.inputs[0]), &y = call.outputs[0];
  const int64_t images = y.shape[0], pixels = x.shape[0] / images, channels = x.shape[1];
  const int64_t few =
      std::bit_floor<uint64_t>(std::clamp<int64_t>(pixels / 24, 1, images < 8 ? 4 : 1));
  const int64_t pieces = round_up(ceil_div(pixels, kLongest), few);
  const int64_t pitch = round_up(channels, 16), stride = x.strides[0];
  const Scratch<> totals(images * pieces * pitch);
  parallel_for(
      images * pieces, kMemoryGrain * pieces / (pixels * channels), [&](int64_t i, int64_t end) {
        for (; i < end; ++i) {
          float* const total = &totals[i * pitch];
          std::fill_n(total, pitch, 0.0f);
          const int64_t last = i / pieces * pixels + pixels * (i % pieces + 1) / pieces;
          for (int64_t top = i / pieces * pixels + pixels * (i % pieces) / pieces; top < last;
               top += kBlock) {
            const int64_t height = std::min(kBlock, last - top);
            const auto add = [&]<int kVectors>(int64_t channel, auto lanes) {
              Vec sums[kVectors] = {};
              const float* source = x.data() + top * stride + channel;
              for (int64_t row = 0; row < height; ++row, source += stride) {
                for (int v = 0; v < kVectors; ++v) sums[v] += load(source + v * kLanes, lanes);
              }
              for (int v = 0; v < kVectors; ++v) {
                store(total + channel + v * kLanes, load(total + channel + v * kLanes) + sums[v]);
              }
            };
            int64_t done = 0;
            for (; done + 4 * kLanes <= channels; done += 4 * kLanes)
              add.template operator()<4>(done, kLanes);
            for_each_vector(channels - done, [&](int64_t channel, auto lanes) {
              add.template operator()<1>(done + channel, lanes);
            });
          }
        }
      });
  std::vector<double> sums(channels);
  for (int64_t image = 0; image < images; ++image) {
    std::ranges::fill(sums, 0);
    for (int64_t i = image * pieces; i < (image + 1) * pieces; ++i) {
      for (int64_t c = 0; c < channels; ++c) sums[c] += totals[i * pitch + c];
    }
    for (int64_t c = 0; c < channels; ++c) y.data()[image * channels + c] = sums[c] / pixels;
  }
}

const Registration kRegistrations[] = {
    {"global_average_last", {global_average_last, all_float32}},
    {"max_pool_last", {pool_last<true>, all_float32}},
    {"avg_pool_last", {pool_last<false>, all_float32}},
};

}  // namespace
}  // namespace sampan
