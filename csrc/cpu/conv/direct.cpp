// Convolution as sums of shifted rows of the padded image, with neighbouring windows in the lanes.
#include "cpu/conv/methods.h"
#include "cpu/conv/padded_layout.h"
#include "cpu/conv/partition.h"
#include "runtime/allocator.h"

namespace sampan::direct {
namespace {

// Vectors in progress together: enough to hide the latency of their sums.
constexpr int kBlock = 8;
// With several outputs, each vector that is loaded serves this many, and a tile has so many runs.
constexpr int kTileOutputs = kRegisters / 4, kTileRuns = 3;
// The padded floats of a band of rows, which stays in the second-level cache.
constexpr int64_t kBandFloats = 40 << 10;

// Up to kLanes neighbouring windows of one row.
struct Run {
  int64_t window_offset, pixel, lanes;
};

// What the tasks of one call have in common.
struct Plan {
  explicit Plan(const Correlation& problem) : problem(problem), layout(problem, true) {
    const int64_t height = problem.y.shape[3], width = problem.y.shape[4];
    for (int64_t row = 0; row * width < problem.pixels(); ++row) {
      const int64_t left = layout.window_offset(row / height, row % height, 0);
      for (int64_t j = 0; j < width; j += kLanes) {
        runs.push_back({left + j, row * width + j, std::min<int64_t>(kLanes, width - j)});
      }
    }
    runs.resize(runs.size() + kBlock, {0, problem.pixels(), 0});
  }

  int64_t group_size() const { return problem.inputs() * layout.plane_size(); }

  // The runs that cover `pixels`. Another kBlock may be read past their end.
  std::span<const Run> runs_of(int64_t pixels) const {
    const int64_t width = problem.y.shape[4];
    return std::span(runs).first(pixels / width * ceil_div(width, kLanes));
  }

  void pad(int64_t image, int64_t group, float* planes, int64_t top = 0) const {
    for (int64_t channel = 0; channel < problem.inputs(); ++channel) {
      layout.fill(problem.x_plane(image, group * problem.inputs() + channel),
                  planes + channel * layout.plane_size(), top);
    }
  }

  const Correlation& problem;
  const PaddedLayout layout;
  std::vector<Run> runs;
};

// Tasks that the work can keep busy. With one output it runs at a quarter of a GEMM's speed.
int64_t tasks_for(int64_t multiply_adds) { return task_count(multiply_adds, kProductGrain / 4); }

int64_t tile_outputs(const Correlation& problem) {
  return problem.outputs() > kTileOutputs / 4 + 1 ? kTileOutputs : 1;
}

// Some planes of the result, or a band of their rows.
struct Target {
  float* data;
  int64_t count, stride, pixels;
};

// `weights` has a row of kOutputs biases, and then one for each tap.
template <int kOutputs, int kRuns>
void correlate_planes(std::span<const Run> all, const float* planes, std::span<const int64_t> taps,
                      const float* weights, const Target y) {
  for (const Run *runs = all.data(), *end = runs + all.size(); runs < end; runs += kRuns) {
    Vec sums[kOutputs * kRuns];
    const float* windows[kRuns];
    for (int i = 0; i < kRuns; ++i) windows[i] = planes + runs[i].window_offset;
#pragma GCC unroll 32
    for (int s = 0; s < kOutputs * kRuns; ++s) sums[s] = splat(weights[s / kRuns]);
    for (int j = 0; j < kOutputs; ++j) {
      for (int i = 0; i < kRuns * kLanes; i += 16) {
        __builtin_prefetch(y.data + j * y.stride + runs->pixel + 8 * kLanes + i, 1);
      }
    }
    const float* row = weights;
#pragma GCC unroll 2
    for (const int64_t tap : taps) {
      row += kOutputs;
#pragma GCC unroll 32
      for (int s = 0; s < kOutputs * kRuns; ++s) {
        sums[s] += row[s / kRuns] * load(windows[s % kRuns] + tap);
      }
    }
    // What spills past the end of a row is overwritten by the next.
    int64_t pixels[kRuns];
    for (int i = 0; i < kRuns; ++i) pixels[i] = runs[i].pixel;
    if (y.count == kOutputs && pixels[kRuns - 1] + kLanes <= y.pixels) {
#pragma GCC unroll 32
      for (int s = 0; s < kOutputs * kRuns; ++s) {
        store(y.data + s / kRuns * y.stride + pixels[s % kRuns], sums[s]);
      }
      continue;
    }
    float tile[kOutputs * kRuns * kLanes];
#pragma GCC unroll 32
    for (int s = 0; s < kOutputs * kRuns; ++s) store(tile + s * kLanes, sums[s]);
    for (int64_t j = 0; j < y.count; ++j) {
      for (int i = 0; i < kRuns && runs[i].pixel < y.pixels; ++i) {
        store(y.data + j * y.stride + runs[i].pixel, load(tile + (j * kRuns + i) * kLanes),
              std::min<int64_t>(kLanes, y.pixels - runs[i].pixel));
      }
    }
  }
}

// A part's filters in the order that `correlate_planes` reads them, and its taps' offsets.
class PackedFilters {
 public:
  PackedFilters(const Plan& plan, const Interleaved::Part& part, int64_t tile)
      : taps(plan.layout.tap_offsets(part.slides)),
        tiles_(ceil_div(plan.problem.outputs(), tile)),
        size_((taps.size() + 1) * tile),
        weights_(plan.problem.groups * tiles_ * size_) {
    const int64_t outputs = plan.problem.outputs();
    for (int64_t i = 0; i < plan.problem.groups * tiles_; ++i) {
      const int64_t group = i / tiles_, left = i % tiles_ * tile;
      const Matrix columns = part.filters.of_group(group).clipped(0, left, taps.size(), tile);
      float* const target = &weights_[i * size_];
      if (part.filters.bias) {
        std::copy_n(part.filters.bias + group * outputs + left, columns.columns, target);
      }
      copy_matrix(columns, target + tile, tile);
    }
  }

  const float* of(int64_t group, int64_t tile) const {
    return &weights_[(group * tiles_ + tile) * size_];
  }

  std::vector<int64_t> taps;

 private:
  int64_t tiles_, size_;
  std::vector<float> weights_;
};

// The rows of the result in a band. The last band may have fewer.
int64_t band_height(const Correlation& problem, int64_t tasks) {
  const int64_t height = problem.y.shape[3];
  if (problem.extent(0) > 1) return height;
  const Slide& down = problem.slides[1];
  const int64_t fitting = kBandFloats / (problem.inputs() * problem.extent(2) * down.stride);
  // Neighbouring bands both copy the rows between them, which must not be most of a band.
  const int64_t halo = (down.taps - 1) * down.dilation / down.stride;
  const int64_t tallest = std::max({fitting, 2 * halo, int64_t{4}});
  return ceil_div(height, band_count(height, tallest, problem.batch() * problem.groups, tasks));
}

// Adds each tap's products with `y` to its vector in `sums`.
void accumulate_plane(std::span<const Run> all, const float* planes, std::span<const int64_t> taps,
                      const float* y, Vec* sums) {
  constexpr int kRuns = kBlock / 2;
  for (const Run *runs = all.data(), *end = runs + all.size(); runs < end; runs += kRuns) {
    Vec factors[kRuns];
    IntVec masks[kRuns];
    const float* windows[kRuns];
    for (int i = 0; i < kRuns; ++i) {
      factors[i] = load(y + runs[i].pixel, runs[i].lanes);
      masks[i] = lane_indices() < static_cast<int32_t>(runs[i].lanes);
      windows[i] = planes + runs[i].window_offset;
    }
    for (size_t k = 0; k < taps.size(); ++k) {
      Vec sum{};
      // A zero factor would not cancel an infinity in a spare lane, so the lane is cleared.
      for (int i = 0; i < kRuns; ++i) {
        const IntVec bits = std::bit_cast<IntVec>(load(windows[i] + taps[k]));
        sum += factors[i] * std::bit_cast<Vec>(bits & masks[i]);
      }
      sums[k] += sum;
    }
  }
}

}  // namespace

double cost(const Correlation& problem) {
  const int64_t width = problem.y.shape[4], outputs = problem.outputs();
  // A lone output is bound by its loads.
  const int64_t rows = tile_outputs(problem) == 1 ? 2 * outputs : round_up(outputs, kTileOutputs);
  return 1.0 * rows / outputs * round_up(width, kLanes) / width;
}

void correlate(const Interleaved& job) {
  const int64_t tasks = tasks_for(job.multiply_adds()), tile = tile_outputs(job.cover);
  const int64_t height = job.cover.y.shape[3], width = job.cover.y.shape[4];
  Correlation band = job.cover;
  const int64_t rows = band.y.shape[3] = band_height(job.cover, tasks);
  const int64_t bands = ceil_div(height, rows), outputs = band.outputs(), size = band.pixels();
  const Plan plan(band);
  std::vector<PackedFilters> filters;
  for (const auto& part : job.parts) filters.emplace_back(plan, part, tile);
  const auto kernel =
      tile == 1 ? correlate_planes<1, kBlock> : correlate_planes<kTileOutputs, kTileRuns>;
  const int64_t parts = job.parts.size(), tiles = ceil_div(outputs, tile);
  const int64_t plane = job.y.shape.product(2, 5);
  const bool is_woven = job.is_woven();

  // Threads that get parts of one band each pad it, so a piece is a whole band where they suffice.
  const int64_t units = band.batch() * band.groups * bands;
  const int64_t cuts = units < tasks ? std::min(tiles, ceil_div(tasks, units)) : 1;
  std::vector<std::optional<Scratch<>>> buffers(tasks);
  parallel_pieces(units * cuts, tasks, [&](int64_t piece, int64_t thread) {
    if (!buffers[thread]) {
      buffers[thread].emplace(plan.group_size() + (is_woven ? parts * tile * size : 0));
      std::fill_n(buffers[thread]->data(), plan.group_size(), 0.0f);
    }
    float *const planes = buffers[thread]->data(), *const results = planes + plan.group_size();
    const int64_t unit = piece / cuts, top = unit % bands * rows;
    const int64_t image = unit / bands / band.groups, group = unit / bands % band.groups;
    for (int64_t c = 0; bands > 1 && c < band.inputs(); ++c) {
      plan.layout.clear_margins(planes + c * plan.layout.plane_size(), top);
    }
    plan.pad(image, group, planes, top);
    const int64_t pixels = size / rows * std::min(rows, height - top), y_top = top * job.steps[1];
    const Triple shape{job.y.shape[2], std::min(rows * job.steps[1], job.y.shape[3] - y_top),
                       job.y.shape[4]};
    std::vector<Lattice> lattices(is_woven ? parts : 0);
    const Range own = Range{0, tiles}.part(piece % cuts, cuts);
    for (int64_t t = own.begin; t < own.end; ++t) {
      const int64_t channel = group * outputs + t * tile,
                    count = std::min(tile, outputs - t * tile);
      float* const y = job.y_plane(image, channel) + y_top * shape[2];
      for (int64_t p = 0; p < parts; ++p) {
        kernel(plan.runs_of(pixels), planes, filters[p].taps, filters[p].of(group, t),
               is_woven ? Target{results + p * tile * size, count, size, pixels}
                        : Target{y, count, plane, pixels});
      }
      for (int64_t j = 0; is_woven && j < count; ++j) {
        for (int64_t p = 0; p < parts; ++p) {
          lattices[p] = {job.parts[p].first, results + (p * tile + j) * size, rows * width, width};
        }
        weave(lattices, job.steps, filters[0].of(group, t)[j], y + j * plane, shape);
      }
    }
  });
}

void filter_gradient(const Correlation& problem, float* gradient) {
  const Plan plan(problem);
  const std::vector<int64_t> offsets = plan.layout.tap_offsets();
  const int64_t taps = offsets.size(), outputs = problem.outputs();
  const int64_t tasks = tasks_for(problem.multiply_adds());
  const int64_t size = problem.y.shape[1] * taps;
  // The images are divided only if the groups are too few to go round.
  const int64_t parts = std::min(ceil_div(tasks, problem.groups), problem.batch());
  const int64_t count = problem.groups * parts;
  const Scratch<> others((parts - 1) * size);
  parallel_for(count, count / tasks, [&](int64_t begin, int64_t end) {
    const Scratch<> planes(plan.group_size());
    const Scratch<Vec> sums(outputs * taps);
    std::fill_n(planes.data(), plan.group_size(), 0.0f);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t group = i / parts, part = i % parts;
      const Range images = Range{0, problem.batch()}.part(part, parts);
      std::fill_n(sums.data(), outputs * taps, Vec{});
      for (int64_t image = images.begin; image < images.end; ++image) {
        plan.pad(image, group, planes.data());
        for (int64_t j = 0; j < outputs; ++j) {
          accumulate_plane(plan.runs_of(problem.pixels()), planes.data(), offsets,
                           problem.y_plane(image, group * outputs + j), &sums[j * taps]);
        }
      }
      float* target = (part ? &others[(part - 1) * size] : gradient) + group * outputs * taps;
      for (int64_t k = 0; k < outputs * taps; ++k) target[k] = sum_lanes(sums[k]);
    }
  });
  add_parts(others.data(), parts - 1, size, gradient);
}

}  // namespace sampan::direct
