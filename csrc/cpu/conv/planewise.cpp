// Depthwise convolution with the channels first, a plane at a time.
//
// The unit of work is a stack: a vector of windows in each of a few neighbouring rows. Down a
// column of the filter those read mostly the same rows, so each load serves several taps.
#include "cpu/conv/methods.h"
#include "cpu/conv/padded_layout.h"
#include "cpu/conv/partition.h"

namespace sampan::planewise {
namespace {

constexpr int kStackRows = 4, kLongestStrip = 5, kStacksToAFetch = 4;

struct Stack {
  int64_t window_offset, pixel;
};

// Taps in one column of the filter, which lie as far apart as the windows of a stack.
struct Strip {
  int64_t offset, first_tap, tap_step, taps;
};

std::vector<Strip> strips_of(const PaddedLayout& layout, const std::array<Slide, 3>& slides) {
  const std::vector<int64_t> offsets = layout.tap_offsets(slides);
  const Slide& down = slides[1];
  const int64_t width = slides[2].taps;
  const int64_t step = down.stride % down.dilation ? down.taps : down.stride / down.dilation;
  std::vector<Strip> strips;
  for (int64_t column = 0; column < width; ++column) {
    for (int64_t phase = 0; phase < std::min(step, down.taps); ++phase) {
      for (int64_t row = phase; row < down.taps; row += kLongestStrip * step) {
        const int64_t tap = row * width + column, left = ceil_div(down.taps - row, step);
        strips.push_back({offsets[tap], tap, step * width, std::min<int64_t>(left, kLongestStrip)});
      }
    }
  }
  return strips;
}

// The last stacks down and across move back inside the plane, where that is large enough.
std::vector<Stack> stacks_of(const PaddedLayout& layout, int64_t height, int64_t width) {
  std::vector<Stack> stacks;
  for (int64_t i = 0; i < height; i += kStackRows) {
    for (int64_t j = 0; j < width; j += kLanes) {
      const int64_t row = std::min(i, height - kStackRows);
      const int64_t column = std::max<int64_t>(std::min(j, width - kLanes), 0);
      stacks.push_back({layout.window_offset(0, row, 0) + column, row * width + column});
    }
  }
  return stacks;
}

// Calls `body<taps>()`.
[[gnu::always_inline]] inline void with_taps(int64_t taps, const auto& body) {
  if (taps == 3) return body.template operator()<3>();
  if (taps == 2) return body.template operator()<2>();
  if (taps == 1) return body.template operator()<1>();
  if (taps == 4) return body.template operator()<4>();
  body.template operator()<kLongestStrip>();
}

// Planes are copied in bursts that wait for memory, between spells of arithmetic that leave it
// idle. This fetches the floats of the next burst during the `steps` of a spell.
class Prefetcher {
 public:
  Prefetcher(int64_t floats, int64_t steps)
      : lines_(std::min(ceil_div(floats, 16 * steps), kMost)) {}

  Prefetcher from(const float* start) const {
    Prefetcher copy = *this;
    copy.next_ = reinterpret_cast<uintptr_t>(start);
    return copy;
  }
  void step() {
    for (int64_t i = 0; i < lines_; ++i, next_ += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    }
  }

 private:
  static constexpr int64_t kMost = 48;
  int64_t lines_;
  uintptr_t next_ = 0;
};

// The stacks and distances that all planes share.
struct Grid {
  std::vector<Stack> stacks;
  int64_t step, width, pixels;
};

// Two stacks go together, whose eight sums hide one another's latency.
void correlate_plane(const Grid& grid, std::span<const Strip> strips, const float* plane,
                     const Matrix& filter, float bias, float* y, Prefetcher& reads,
                     Prefetcher& writes) {
  const int64_t step = grid.step, width = grid.width, pixels = grid.pixels;
  const float* const weights = filter.data;
  const int64_t spacing = filter.row_stride;
  for (const Stack *pair = grid.stacks.data(), *end = pair + grid.stacks.size(); pair < end;
       pair += 2) {
    reads.step(), writes.step();
    Vec sums[2 * kStackRows];
    for (Vec& sum : sums) sum = splat(bias);
    for (const Strip& strip : strips) {
      with_taps(strip.taps, [&]<int kTaps>() __attribute__((always_inline)) {
        Vec factors[kTaps];
        for (int k = 0; k < kTaps; ++k) {
          factors[k] = splat(weights[(strip.first_tap + k * strip.tap_step) * spacing]);
        }
        const float* x = plane + strip.offset;
#pragma GCC unroll 8
        for (int row = 0; row < kStackRows + kTaps - 1; ++row, x += step) {
          const Vec a = load(x + pair[0].window_offset), b = load(x + pair[1].window_offset);
#pragma GCC unroll 8
          for (int k = 0; k < kTaps; ++k) {
            if (row < k || row - k >= kStackRows) continue;
            sums[row - k] += factors[k] * a;
            sums[kStackRows + row - k] += factors[k] * b;
          }
        }
      });
    }
    // What spills past the end of a short row is overwritten by the next.
    const int64_t starts[] = {pair[0].pixel, pair[1].pixel};
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kStackRows; ++i) {
      const int64_t pixel = starts[i / kStackRows] + i % kStackRows * width;
      store(y + pixel, sums[i], std::min<int64_t>(kLanes, pixels - pixel));
    }
  }
}

// Adds each tap's products with `y`, which has whole stacks, to its vector in `totals`.
void accumulate_plane(const Grid& grid, std::span<const Strip> strips, const float* plane,
                      const float* y, Vec* totals, Prefetcher reads, Prefetcher more_reads) {
  const int64_t step = grid.step, width = grid.width;
  for (const Strip& strip : strips) {
    with_taps(strip.taps, [&]<int kTaps>() __attribute__((always_inline)) {
      Vec sums[2][kTaps] = {};
      for (size_t index = 0; const Stack& stack : grid.stacks) {
        if (index++ % kStacksToAFetch == 0) reads.step(), more_reads.step();
        Vec factors[kStackRows];
        for (int i = 0; i < kStackRows; ++i) factors[i] = load(y + stack.pixel + i * width);
        const float* x = plane + strip.offset + stack.window_offset;
#pragma GCC unroll 8
        for (int row = 0; row < kStackRows + kTaps - 1; ++row, x += step) {
          const Vec values = load(x);
#pragma GCC unroll 8
          for (int k = 0; k < kTaps; ++k) {
            if (row >= k && row - k < kStackRows) sums[row % 2][k] += factors[row - k] * values;
          }
        }
      }
      for (int k = 0; k < kTaps; ++k) {
        totals[strip.first_tap + k * strip.tap_step] += sums[0][k] + sums[1][k];
      }
    });
  }
}

// Tasks that the work can keep busy. With its copies it runs at about a quarter of a GEMM's speed.
int64_t tasks_for(int64_t multiply_adds) { return task_count(multiply_adds, kProductGrain / 4); }

}  // namespace

bool suits(const Correlation& problem) {
  return problem.inputs() == 1 && problem.outputs() == 1 && problem.extent(0) == 1 &&
         problem.y.shape[3] >= kStackRows;
}

void correlate(const Interleaved& job) {
  const Correlation& problem = job.cover;
  const PaddedLayout layout(problem, true);
  const int64_t width = problem.y.shape[4], pixels = problem.pixels(), channels = problem.groups;
  Grid grid{stacks_of(layout, problem.y.shape[3], width), layout.window_offset(0, 1, 0), width,
            pixels};
  if (grid.stacks.size() % 2) grid.stacks.push_back(grid.stacks.back());
  std::vector<std::vector<Strip>> strips;
  for (const auto& part : job.parts) strips.push_back(strips_of(layout, part.slides));
  const int64_t parts = job.parts.size(), spell = parts * grid.stacks.size() / 2;
  const Triple shape{job.y.shape[2], job.y.shape[3], job.y.shape[4]};
  const bool is_woven = job.is_woven();
  const Prefetcher inputs(problem.x.shape.product(2, 5), spell);
  const Prefetcher outputs(job.y.shape.product(2, 5), spell);

  const int64_t count = problem.batch() * channels;
  parallel_for(count, count / tasks_for(job.multiply_adds()), [&](int64_t begin, int64_t end) {
    const Scratch<> plane(layout.plane_size()), results(is_woven ? parts * pixels : 0);
    std::fill_n(plane.data(), layout.plane_size(), 0.0f);
    std::vector<Lattice> lattices;
    for (int64_t p = 0; is_woven && p < parts; ++p) {
      lattices.push_back({job.parts[p].first, &results[p * pixels], 0, width});
    }
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / channels, channel = i % channels;
      const float* const biases = job.parts[0].filters.bias;
      const float bias = biases ? biases[channel] : 0;
      float* const y = job.y_plane(image, channel);
      layout.fill(problem.x_plane(image, channel), plane.data());
      Prefetcher reads = inputs.from(problem.x_plane(image, channel + 1));
      Prefetcher writes = outputs.from(job.y_plane(image, channel + !is_woven));
      for (int64_t p = 0; p < parts; ++p) {
        correlate_plane(grid, strips[p], plane.data(), job.parts[p].filters.of_group(channel), bias,
                        is_woven ? &results[p * pixels] : y, reads, writes);
      }
      if (is_woven) weave(lattices, job.steps, bias, y, shape);
    }
  });
}

bool filter_gradient(const Correlation& problem, float* gradient) {
  // Zeros in `y` cancel the windows that fill out its stacks, unless those hold an infinity.
  Correlation whole = problem;
  const int64_t height = whole.y.shape[3] = round_up(problem.y.shape[3], kStackRows);
  const int64_t width = round_up(problem.y.shape[4], kLanes), pixels = height * width;
  const PaddedLayout layout(whole, true);
  const Grid grid{stacks_of(layout, height, width), layout.window_offset(0, 1, 0), width, pixels};
  const std::vector<Strip> strips = strips_of(layout, problem.slides);
  const int64_t spell = strips.size() * ceil_div(grid.stacks.size(), kStacksToAFetch);
  const Prefetcher inputs(problem.x.shape.product(2, 5), spell), outputs(problem.pixels(), spell);

  // Threads divide the images, as they did when they wrote them.
  const int64_t tasks = tasks_for(problem.multiply_adds()), channels = problem.groups;
  const int64_t parts = std::min(tasks, problem.batch()), count = parts * channels;
  const int64_t taps = problem.taps(), size = channels * taps;
  const Scratch<> others((parts - 1) * size);
  parallel_for(count, count / tasks, [&](int64_t begin, int64_t end) {
    const Scratch<> plane(layout.plane_size() + pixels);
    const Scratch<Vec> totals(taps);
    float* const filled = plane.data() + layout.plane_size();
    std::fill_n(plane.data(), layout.plane_size() + pixels, 0.0f);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t part = i / channels, channel = i % channels;
      const Range images = Range{0, problem.batch()}.part(part, parts);
      std::fill_n(totals.data(), taps, Vec{});
      for (int64_t image = images.begin; image < images.end; ++image) {
        layout.fill(problem.x_plane(image, channel), plane.data());
        const float* y = problem.y_plane(image, channel);
        if (pixels != problem.pixels()) {
          for (int64_t row = 0, length = problem.y.shape[4]; row < problem.y.shape[3]; ++row) {
            for_each_vector(length, [&](int64_t j, auto lanes) {
              store(filled + row * width + j, load(y + row * length + j, lanes));
            });
          }
          y = filled;
        }
        const bool is_last = image + 1 == images.end;
        const int64_t next = is_last ? images.begin : image + 1;
        accumulate_plane(grid, strips, plane.data(), y, totals.data(),
                         inputs.from(problem.x_plane(next, channel + is_last)),
                         outputs.from(problem.y_plane(next, channel + is_last)));
      }
      float* target = (part ? &others[(part - 1) * size] : gradient) + channel * taps;
      for (int64_t k = 0; k < taps; ++k) target[k] = sum_lanes(totals[k]);
    }
  });
  add_parts(others.data(), parts - 1, size, gradient);
  return all_finite(gradient, size);
}

}  // namespace sampan::planewise
