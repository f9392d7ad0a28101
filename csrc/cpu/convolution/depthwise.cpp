// Depthwise convolution with the channels last, where they fill a vector at any size of image.
#include "cpu/convolution/correlation.h"
#include "cpu/convolution/sharing.h"
#include "runtime/memo.h"

namespace sampan::depthwise {
namespace {

// The taps of the window at `position` that fall inside an axis of `size`.
Range taps_inside(const Slide& slide, int64_t position, int64_t size) {
  const int64_t start = position * slide.stride - slide.before;
  if (start >= 0 && start + (slide.taps - 1) * slide.dilation < size) return {0, slide.taps};
  return {start < 0 ? ceil_div(-start, slide.dilation) : 0,
          start < size ? std::min(slide.taps, ceil_div(size - start, slide.dilation)) : 0};
}

// Neighbouring windows of one row that have the same taps inside the image.
struct Run {
  const float *x, *taps;  // At the first such tap.
  const float* bias;
  float* y;
  int64_t height, width;
  const Epilogue* epilogue;
};

// Distances in floats.
struct Steps {
  int64_t channels, window, tap_right, tap_down, filter_row;
};

// Eight sums hide one another's latency, and the pixels share each load of a tap.
template <int kPixels, int kVectors>
[[gnu::always_inline]] inline void correlate_block(const Run& run, const Steps& steps,
                                                   int64_t channel, auto lanes) {
  Vec sums[kPixels * kVectors];
  for (int v = 0; v < kVectors; ++v) {
    const Vec bias = run.bias ? load(run.bias + channel + v * kLanes, lanes) : Vec{};
    for (int p = 0; p < kPixels; ++p) sums[v * kPixels + p] = bias;
  }
  for (int64_t i = 0; i < run.height; ++i) {
    const float* x = run.x + i * steps.tap_down + channel;
    const float* tap = run.taps + i * steps.filter_row + channel;
    for (int64_t j = 0; j < run.width; ++j, x += steps.tap_right, tap += steps.channels) {
#pragma GCC unroll 8
      for (int s = 0; s < kPixels * kVectors; ++s) {
        const int p = s % kPixels, v = s / kPixels;
        sums[s] += load(tap + v * kLanes, lanes) * load(x + p * steps.window + v * kLanes, lanes);
      }
    }
  }
  run.epilogue->apply_to_sums(sums);
#pragma GCC unroll 8
  for (int s = 0; s < kPixels * kVectors; ++s) {
    const int p = s % kPixels, v = s / kPixels;
    store(run.y + p * steps.channels + channel + v * kLanes, sums[s], lanes);
  }
}

template <int kPixels>
void correlate_run(const Run run, const Steps steps) {
  constexpr int kVectors = kPixels == 1 ? 4 : 2;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= steps.channels; channel += kVectors * kLanes) {
    correlate_block<kPixels, kVectors>(run, steps, channel, kLanes);
  }
  for_each_vector(steps.channels - channel,
                  [&](int64_t offset, auto lanes) __attribute__((always_inline)) {
                    correlate_block<kPixels, 1>(run, steps, channel + offset, lanes);
                  });
}

void correlate_row(const Correlation& problem, const float* taps, const float* bias,
                   int64_t index) {
  constexpr int kPixels = 4;
  const Array &x = problem.x, &y = problem.y;
  const Slide down = problem.slides[1], across = problem.slides[2];
  const int64_t channels = problem.groups, width = y.shape[4], row = index % y.shape[3];
  const Steps steps{channels, across.stride * x.strides[4], across.dilation * x.strides[4],
                    down.dilation * x.strides[3], across.taps * channels};
  const Range rows = taps_inside(down, row, x.shape[3]);
  const int64_t top = index / y.shape[3] * x.strides[0] +
                      (row * down.stride - down.before) * x.strides[3] +
                      rows.begin * steps.tap_down;
  float* const target = y.data() + index * width * channels;
  const auto is_whole = [&](int64_t column) {
    return taps_inside(across, column, x.shape[4]).size() == across.taps;
  };

  for (int64_t column = 0; column < width;) {
    const Range columns = taps_inside(across, column, x.shape[4]);
    Run run{x.data(),        taps, bias, target + column * channels, rows.size(), columns.size(),
            problem.epilogue};
    if (run.height > 0 && run.width > 0) {
      run.x += top + column * steps.window - across.before * x.strides[4] +
               columns.begin * steps.tap_right;
      run.taps += rows.begin * steps.filter_row + columns.begin * channels;
    }
    const bool is_run =
        column + kPixels <= width && is_whole(column) && is_whole(column + kPixels - 1);
    is_run ? correlate_run<kPixels>(run, steps) : correlate_run<1>(run, steps);
    column += is_run ? kPixels : 1;
  }
  if (!problem.epilogue->fits_registers()) problem.epilogue->apply(target, width * channels);
}

}  // namespace

void correlate(const Correlation& problem, const Filters& filters) {
  Matrix by_tap = filters.first;
  by_tap.columns = problem.groups;
  const Derived taps(by_tap.memo, by_tap.key(1), by_tap.rows * by_tap.columns,
                     [&](float* target) { copy_matrix(by_tap, target, by_tap.columns); });

  // It is bound by loads, at about a quarter of a GEMM's speed.
  const int64_t rows = problem.batch() * problem.y.shape[3];
  parallel_for(rows, rows / task_count(problem.multiply_adds(), kProductGrain / 4),
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row)
                   correlate_row(problem, taps.data(), filters.bias, row);
               });
}

}  // namespace sampan::depthwise
