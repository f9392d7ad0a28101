// Pooling of images that have their channels last, so that a vector holds one pixel's channels.
#include <limits>

#include "cpu/copy.h"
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

const Registration kRegistrations[] = {
    {"max_pool_last", {pool_last<true>, all_float32}},
    {"avg_pool_last", {pool_last<false>, all_float32}},
};

}  // namespace
}  // namespace sampan
