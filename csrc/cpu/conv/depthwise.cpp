// Depthwise convolution with the channels last, where they fill a vector at any size of image.
#include "cpu/conv/correlation.h"
#include "cpu/conv/partition.h"
#include "cpu/gemm/microkernel.h"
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

// Eight sums hide one another's latency, and the pixels share each load of a tap.
template <int kPixels, int kVectors>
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
    for (int64_t j = 0; j < run.width; ++j) {
#pragma GCC unroll 8
      for (int s = 0; s < kPixels * kVectors; ++s) {
        const int p = s % kPixels, lane = s / kPixels * kLanes;
        sums[s] += load(taps + j * steps.channels + lane, lanes) *
                   load(x + p * steps.window + j * steps.tap_right + lane, lanes);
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
template <int kPixels>
void correlate_run(const Run run, const Steps steps) {
  constexpr int kVectors = kPixels == 1 ? 4 : 2;
  for (int64_t start = 0; start < run.count; start += kPixels) {
    const int64_t pixel = std::min(start, run.count - kPixels);
    int64_t channel = 0;
    for (; channel + kVectors * kLanes <= steps.channels; channel += kVectors * kLanes) {
      correlate_block<kPixels, kVectors>(run, steps, pixel, channel, kLanes);
    }
    for_each_vector(steps.channels - channel,
                    [&](int64_t offset, auto lanes) __attribute__((always_inline)) {
                      correlate_block<kPixels, 1>(run, steps, pixel, channel + offset, lanes);
                    });
  }
}

// Any filter, one row at a time.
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
    (count < 4 ? correlate_run<1> : correlate_run<4>)(run, steps);
  }
}

// Neighbouring windows whose sums stay in registers. Images are often a multiple of it wide.
constexpr int kPixels = 7;
// Rows that are computed together, so that what they share is read from the first-level cache.
constexpr int64_t kBandRows = 4;

// The usual filters, on a band of one image's rows. Each pixel is loaded once for all the windows
// of a row that have it. The last windows and the last channels may be computed twice.
template <int kWidth, int kStride>
void correlate_band(const Correlation& problem, const float* taps, const float* bias, int64_t image,
                    Range band) {
  constexpr int kSpan = (kPixels - 1) * kStride + kWidth, kEdge = kWidth / 2;
  const Array &x = problem.x, &y = problem.y;
  const Slide down = problem.slides[1];
  const Epilogue epilogue = *problem.epilogue;
  const int64_t channels = problem.groups, width = y.shape[4], x_width = x.shape[4];
  const int64_t before = problem.slides[2].before, tap_down = down.dilation * x.strides[3];
  struct Row {
    const float *x, *taps;  // At the first tap that is inside the image.
    float* y;
    int64_t height;
  } rows[kBandRows];
  for (int64_t i = band.begin; i < band.end; ++i) {
    const Range inside = taps_inside(down, i, x.shape[3]);
    rows[i - band.begin] = {x.data() + image * x.strides[0] + inside.begin * tap_down +
                                (i * down.stride - down.before) * x.strides[3],
                            taps + inside.begin * kWidth * channels,
                            y.data() + (image * y.shape[3] + i) * width * channels, inside.size()};
  }
  for (int64_t start = 0; start < width; start += kPixels) {
    const int64_t pixel = std::min(start, width - kPixels), left = pixel * kStride - before;
    const int64_t first = -left, end = x_width - left;  // The columns of the span in the image.
    for (int64_t lane = 0; lane < channels; lane += kLanes) {
      const int64_t channel = std::min(lane, channels - kLanes);
      const Vec initial = bias ? load(bias + channel) : Vec{};
      for (const Row& row : std::span(rows, band.size())) {
        Vec sums[kPixels];
        std::ranges::fill(sums, initial);
        const float *source = row.x + left * channels + channel, *filter = row.taps + channel;
        for (int64_t i = 0; i < row.height; ++i, source += tap_down) {
          Vec weights[kWidth];
#pragma GCC unroll 8
          for (int j = 0; j < kWidth; ++j, filter += channels) weights[j] = load(filter);
          const float* column = source;
#pragma GCC unroll 32
          for (int c = 0; c < kSpan; ++c, column += channels) {
            if ((c < kEdge && c < first) || (c >= kSpan - kEdge && c >= end)) continue;
            const Vec value = load(column);
#pragma GCC unroll 8
            for (int p = 0; p < kPixels; ++p) {
              if (const int j = c - p * kStride; j >= 0 && j < kWidth)
                sums[p] += weights[j] * value;
            }
          }
        }
        epilogue.apply_to_sums(sums);
        float* target = row.y + pixel * channels + channel;
#pragma GCC unroll 8
        for (int p = 0; p < kPixels; ++p, target += channels) store(target, sums[p]);
        // The processor cannot follow so many strides, so the next windows' new lines are fetched.
        if (lane % 16 != 0) continue;
        const float* next = source - tap_down + kSpan * channels;
#pragma GCC unroll 8
        for (int p = 0; p < kPixels; ++p, target += channels) {
          prefetch_to_write(target);
          for (int c = 0; c < kStride; ++c, next += channels) {
            __builtin_prefetch(next, 0, 2);
            if (down.stride > 1) __builtin_prefetch(next - tap_down, 0, 2);
          }
        }
      }
    }
  }
}

// The instance of `correlate_band` for a problem, or null.
auto band_function(const Correlation& problem) {
  const Slide across = problem.slides[2];
  const int64_t edge = across.taps / 2,
                after = problem.extent(2) - across.before - problem.x.shape[4];
  const bool fits = across.dilation == 1 && std::max(across.before, after) <= edge &&
                    problem.groups >= kLanes && problem.y.shape[4] >= kPixels;
  const auto is = [&](int64_t width, int64_t stride) {
    return fits && across.taps == width && across.stride == stride;
  };
  return is(3, 1)   ? &correlate_band<3, 1>
         : is(3, 2) ? &correlate_band<3, 2>
         : is(5, 1) ? &correlate_band<5, 1>
         : is(5, 2) ? &correlate_band<5, 2>
         : is(7, 1) ? &correlate_band<7, 1>
                    : nullptr;
}

}  // namespace

void correlate(const Correlation& problem, const Filters& filters) {
  Matrix by_tap = filters.first;
  by_tap.columns = problem.groups;
  const Derived taps(by_tap.memo, by_tap.key(1), by_tap.rows * by_tap.columns,
                     [&](float* target) { copy_matrix(by_tap, target, by_tap.columns); });

  const int64_t height = problem.y.shape[3], rows = problem.batch() * height;
  const int64_t row_size = problem.y.numel() / rows;
  const auto correlate_usual = band_function(problem);
  const auto correlate_rows = [&](int64_t image, Range band) {
    const Range all = band.shifted(image * height);
    if (correlate_usual) {
      correlate_usual(problem, taps.data(), filters.bias, image, band);
    } else {
      for (int64_t row = all.begin; row < all.end; ++row) {
        correlate_row(problem, taps.data(), filters.bias, row);
      }
    }
    if (problem.epilogue->fits_registers()) return;
    problem.epilogue->apply(problem.y.data() + all.begin * row_size, all.size() * row_size);
  };
  // It is bound by loads, at about a quarter of a GEMM's speed.
  const int64_t threads = task_count(problem.multiply_adds(), kProductGrain / 4);
  const int64_t pieces =
      std::min(rows, threads * std::clamp<int64_t>(rows / threads / kBandRows / 2, 1, 8));
  parallel_pieces(pieces, threads, [&](int64_t piece, int64_t) {
    for_each_image(Range{0, rows}.part(piece, pieces), height,
                   [&](int64_t image, Range some, auto) {
                     some.in_chunks(kBandRows, [&](Range band) { correlate_rows(image, band); });
                   });
  });
}

}  // namespace sampan::depthwise
