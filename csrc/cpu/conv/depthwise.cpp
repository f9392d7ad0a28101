// Depthwise convolution with the channels last, where they fill a vector at any size of image.
#include "cpu/conv/correlation.h"
#include "cpu/conv/partition.h"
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

// The windows, of `count`, that have all their taps inside an axis of `size`.
Range whole_windows(const Slide& slide, int64_t count, int64_t size) {
  const int64_t room = size + slide.before - (slide.taps - 1) * slide.dilation;
  const int64_t end = room > 0 ? std::min(ceil_div(room, slide.stride), count) : 0;
  return {std::min(ceil_div(slide.before, slide.stride), end), end};
}

// Neighbouring windows of one row that have the same taps inside the image.
struct Run {
  const float *x, *taps;  // At the first such tap.
  const float* bias;
  float* y;
  int64_t count, height, width;
  const Epilogue* epilogue;
};

// Distances in floats.
struct Steps {
  int64_t channels, window, tap_right, tap_down, filter_row;
};

// A run's width and stride, if they are fixed. Windows that overlap then share their loads.
struct Form {
  int width = 0, stride = 0;
};

// Eight sums hide one another's latency, and the pixels share each load of a tap.
template <int kPixels, int kVectors, Form kForm>
[[gnu::always_inline]] inline void correlate_block(const Run& run, const Steps& steps,
                                                   int64_t pixel, int64_t channel, auto lanes) {
  Vec sums[kPixels * kVectors];
  for (int v = 0; v < kVectors; ++v) {
    const Vec bias = run.bias ? load(run.bias + channel + v * kLanes, lanes) : Vec{};
    for (int p = 0; p < kPixels; ++p) sums[v * kPixels + p] = bias;
  }
  for (int64_t i = 0; i < run.height; ++i) {
    const float* x = run.x + pixel * steps.window + i * steps.tap_down + channel;
    const float* taps = run.taps + i * steps.filter_row + channel;
    const auto add = [&](int64_t j, int p, int v) __attribute__((always_inline)) {
      const int64_t offset = kForm.width ? (p * kForm.stride + j) * steps.channels
                                         : p * steps.window + j * steps.tap_right;
      sums[v * kPixels + p] += load(taps + j * steps.channels + v * kLanes, lanes) *
                               load(x + offset + v * kLanes, lanes);
    };
    if constexpr (kForm.width > 0) {
#pragma GCC unroll 64
      for (int s = 0; s < kForm.width * kPixels * kVectors; ++s) {
        add(s % kForm.width, s / kForm.width % kPixels, s / kForm.width / kPixels);
      }
    } else {
      for (int64_t j = 0; j < run.width; ++j) {
#pragma GCC unroll 8
        for (int s = 0; s < kPixels * kVectors; ++s) add(j, s % kPixels, s / kPixels);
      }
    }
  }
  run.epilogue->apply_to_sums(sums);
#pragma GCC unroll 8
  for (int s = 0; s < kPixels * kVectors; ++s) {
    const int p = s % kPixels, v = s / kPixels;
    store(run.y + (pixel + p) * steps.channels + channel + v * kLanes, sums[s], lanes);
  }
}

// The run has at least kPixels windows. Its last few may be computed twice.
template <int kPixels, Form kForm = Form{}>
void correlate_run(const Run run, const Steps steps) {
  constexpr int kVectors = kPixels == 1 ? 4 : 2;
  for (int64_t start = 0; start < run.count; start += kPixels) {
    const int64_t pixel = std::min(start, run.count - kPixels);
    int64_t channel = 0;
    for (; channel + kVectors * kLanes <= steps.channels; channel += kVectors * kLanes) {
      correlate_block<kPixels, kVectors, kForm>(run, steps, pixel, channel, kLanes);
    }
    for_each_vector(
        steps.channels - channel, [&](int64_t offset, auto lanes) __attribute__((always_inline)) {
          correlate_block<kPixels, 1, kForm>(run, steps, pixel, channel + offset, lanes);
        });
  }
}

// The instance of `correlate_run` for `count` whole windows.
auto run_function(const Slide& across, int64_t count) {
  constexpr int kPixels = 4;
  const auto is = [&](Form form) {
    return across.taps == form.width && across.stride == form.stride && across.dilation == 1;
  };
  return count < kPixels ? &correlate_run<1>
         : is({3, 1})    ? &correlate_run<kPixels, Form{3, 1}>
         : is({3, 2})    ? &correlate_run<kPixels, Form{3, 2}>
         : is({5, 1})    ? &correlate_run<kPixels, Form{5, 1}>
                         : &correlate_run<kPixels>;
}

void correlate_row(const Correlation& problem, const float* taps, const float* bias,
                   int64_t index) {
  const Array &x = problem.x, &y = problem.y;
  const Slide down = problem.slides[1], across = problem.slides[2];
  const int64_t channels = problem.groups, width = y.shape[4], row = index % y.shape[3];
  const Steps steps{channels, across.stride * channels, across.dilation * channels,
                    down.dilation * x.strides[3], across.taps * channels};
  const Range rows = taps_inside(down, row, x.shape[3]);
  const Range whole = whole_windows(across, width, x.shape[4]);
  const int64_t top = index / y.shape[3] * x.strides[0] +
                      (row * down.stride - down.before) * x.strides[3] +
                      rows.begin * steps.tap_down;
  float* const target = y.data() + index * width * channels;

  for (int64_t column = 0, count; column < width; column += count) {
    count = column == whole.begin ? std::max<int64_t>(whole.size(), 1) : 1;
    const Range columns = taps_inside(across, column, x.shape[4]);
    Run run{x.data(), taps,        bias,           target + column * channels,
            count,    rows.size(), columns.size(), problem.epilogue};
    if (run.height > 0 && run.width > 0) {
      run.x +=
          top + column * steps.window - across.before * channels + columns.begin * steps.tap_right;
      run.taps += rows.begin * steps.filter_row + columns.begin * channels;
    }
    run_function(across, count)(run, steps);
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
  parallel_for(rows, kProductGrain / 4 / (problem.multiply_adds() / rows),
               [&](int64_t begin, int64_t end) {
                 for (int64_t row = begin; row < end; ++row)
                   correlate_row(problem, taps.data(), filters.bias, row);
               });
}

}  // namespace sampan::depthwise
