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

// The problem with only the first band of its rows. The last band may have fewer.
Correlation first_band(Correlation problem, int64_t tasks) {
  const int64_t height = problem.y.shape[3];
  if (problem.extent(0) > 1) return problem;
  const Slide& down = problem.slides[1];
  const int64_t fitting = kBandFloats / (problem.inputs() * problem.extent(2) * down.stride);
  // Neighbouring bands both copy the rows between them, which must not be most of a band.
  const int64_t halo = (down.taps - 1) * down.dilation / down.stride;
  const int64_t tallest = std::max({fitting, 2 * halo, int64_t{4}});
  problem.y.shape[3] =
      ceil_div(height, band_count(height, tallest, problem.batch() * problem.groups, tasks));
  return problem;
}

// What the tasks of one call have in common.
struct Plan {
  Plan(const Correlation& problem, int64_t tasks)
      : band(first_band(problem, tasks)),
        layout(band, true),
        height(problem.y.shape[3]),
        bands(ceil_div(height, rows())) {
    const int64_t width = band.y.shape[4];
    for (int64_t row = 0; row * width < band.pixels(); ++row) {
      const int64_t left = layout.window_offset(row / rows(), row % rows(), 0);
      for (int64_t j = 0; j < width; j += kLanes) {
        runs.push_back({left + j, row * width + j, std::min<int64_t>(kLanes, width - j)});
      }
    }
    runs.resize(runs.size() + kBlock, {0, band.pixels(), 0});
  }

  int64_t rows() const { return band.y.shape[3]; }
  int64_t group_size() const { return band.inputs() * layout.plane_size(); }

  // These take the first row of a band. Another kBlock runs may be read past the last.
  int64_t rows_from(int64_t top) const { return band.y.shape[2] * std::min(rows(), height - top); }
  std::span<const Run> runs_from(int64_t top) const {
    return std::span(runs).first(rows_from(top) * ceil_div(band.y.shape[4], kLanes));
  }
  void pad(int64_t image, int64_t group, int64_t top, float* planes) const {
    for (int64_t channel = 0; channel < band.inputs(); ++channel, planes += layout.plane_size()) {
      if (bands > 1) layout.clear_margins(planes, top);
      layout.fill(band.x_plane(image, group * band.inputs() + channel), planes, top);
    }
  }

  const Correlation band;
  const PaddedLayout layout;
  const int64_t height, bands;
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
        tiles_(ceil_div(plan.band.outputs(), tile)),
        size_((taps.size() + 1) * tile),
        weights_(plan.band.groups * tiles_ * size_) {
    const int64_t outputs = plan.band.outputs();
    for (int64_t i = 0; i < plan.band.groups * tiles_; ++i) {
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

// Adds to `sums`, [taps][kOutputs], the taps' products with `factors`, [runs][kOutputs].
template <int kOutputs, int kTaps>
void accumulate(std::span<const Run> runs, const float* planes, std::span<const int64_t> taps,
                const Vec* factors, Vec* sums) {
  for (size_t k = 0; k < taps.size(); k += kTaps, sums += kTaps * kOutputs) {
    const float* shifted[kTaps];
    for (int i = 0; i < kTaps; ++i) shifted[i] = planes + taps[k + i];
    Vec partial[kOutputs * kTaps] = {};
    const Vec* row = factors;
    for (const Run& run : runs) {
#pragma GCC unroll 32
      for (int s = 0; s < kOutputs * kTaps; ++s) {
        partial[s] += row[s / kTaps] * load(shifted[s % kTaps] + run.window_offset);
      }
      row += kOutputs;
    }
#pragma GCC unroll 32
    for (int s = 0; s < kOutputs * kTaps; ++s) sums[s % kTaps * kOutputs + s / kTaps] += partial[s];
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
  const Plan plan(job.cover, tasks);
  const Correlation& band = plan.band;
  const int64_t rows = plan.rows(), bands = plan.bands, width = band.y.shape[4];
  const int64_t outputs = band.outputs(), size = band.pixels();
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
    plan.pad(image, group, top, planes);
    const int64_t pixels = plan.rows_from(top) * width, y_top = top * job.steps[1];
    const Triple shape{job.y.shape[2], std::min(rows * job.steps[1], job.y.shape[3] - y_top),
                       job.y.shape[4]};
    std::vector<Lattice> lattices(is_woven ? parts : 0);
    const Range own = Range{0, tiles}.part(piece % cuts, cuts);
    for (int64_t t = own.begin; t < own.end; ++t) {
      const int64_t channel = group * outputs + t * tile,
                    count = std::min(tile, outputs - t * tile);
      float* const y = job.y_plane(image, channel) + y_top * shape[2];
      for (int64_t p = 0; p < parts; ++p) {
        kernel(plan.runs_from(top), planes, filters[p].taps, filters[p].of(group, t),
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

bool filter_gradient(const Correlation& problem, float* gradient) {
  // The runs of `y` that are packed together, which stay in the first-level cache.
  constexpr int64_t kChunk = 3072 / kTileOutputs / kLanes, kLoneTaps = 5;
  const int64_t tasks = tasks_for(problem.multiply_adds()), tile = tile_outputs(problem);
  const Plan plan(problem, tasks);
  const int64_t depth = problem.patch_size(), outputs = problem.outputs();
  const int64_t tiles = ceil_div(outputs, tile), size = problem.y.shape[1] * depth;
  std::vector<int64_t> taps = plan.layout.tap_offsets();
  taps.resize(round_up(depth, tile == 1 ? kLoneTaps : kTileRuns));
  const auto kernel = tile == 1 ? accumulate<1, kLoneTaps> : accumulate<kTileOutputs, kTileRuns>;
  const int64_t tile_sums = taps.size() * tile;

  const Range units{0, problem.batch() * plan.bands};
  const int64_t parts = std::min(tasks, units.size()), count = parts * problem.groups;
  const Scratch<> others((parts - 1) * size);
  parallel_for(count, count / tasks, [&](int64_t begin, int64_t end) {
    const Scratch<> planes(plan.group_size());
    const Scratch<Vec> sums(tiles * tile_sums), factors(kChunk * tile);
    std::fill_n(planes.data(), plan.group_size(), 0.0f);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t part = i / problem.groups, group = i % problem.groups;
      const Range own = units.part(part, parts);
      std::fill_n(sums.data(), tiles * tile_sums, Vec{});
      for (int64_t unit = own.begin; unit < own.end; ++unit) {
        const int64_t image = unit / plan.bands, top = unit % plan.bands * plan.rows();
        plan.pad(image, group, top, planes.data());
        const std::span<const Run> all = plan.runs_from(top);
        Range{0, std::ssize(all)}.in_chunks(kChunk, [&](Range chunk) {
          const std::span<const Run> runs = all.subspan(chunk.begin, chunk.size());
          for (int64_t j = 0; j < tiles * tile; ++j) {
            // A tile's spare outputs repeat the last.
            const float* y = problem.y_plane(image, group * outputs + std::min(j, outputs - 1)) +
                             top * problem.y.shape[4];
            Vec* factor = &factors[j % tile];
            for (const Run& run : runs) *factor = load(y + run.pixel, run.lanes), factor += tile;
            if (j % tile < tile - 1) continue;
            kernel(runs, planes.data(), taps, factors.data(), &sums[j / tile * tile_sums]);
          }
        });
      }
      float* target = (part ? &others[(part - 1) * size] : gradient) + group * outputs * depth;
      for (int64_t j = 0; j < outputs; ++j) {
        const Vec* column = &sums[j / tile * tile_sums + j % tile];
        for (int64_t k = 0; k < depth; ++k) *target++ = sum_lanes(column[k * tile]);
      }
    }
  });
  add_parts(others.data(), parts - 1, size, gradient);
  // Zeros in `y` cancel the spare lanes of `x`, unless those hold an infinity.
  return all_finite(gradient, size);
}

}  // namespace sampan::direct
