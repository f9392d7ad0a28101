// Depthwise convolution, and any other with too few output channels in a group to fill a vector.
#include "cpu/conv/padded_layout.h"
#include "cpu/conv/partition.h"
#include "runtime/allocator.h"

namespace sampan::direct {
namespace {

// Vectors in progress together: enough to hide the latency of their sums.
constexpr int kBlock = 8;

// Up to kLanes neighbouring windows of one row.
struct Run {
  int64_t window_offset, pixel, lanes;
};

// What the tasks of one call have in common.
struct Plan {
  explicit Plan(const Correlation& problem)
      : problem(problem), layout(problem, true), taps(layout.tap_offsets()) {
    const int64_t height = problem.y.shape[3], width = problem.y.shape[4];
    for (int64_t row = 0; row * width < problem.pixels(); ++row) {
      const int64_t left = layout.window_offset(row / height, row % height, 0);
      for (int64_t j = 0; j < width; j += kLanes) {
        runs.push_back({left + j, row * width + j, std::min<int64_t>(kLanes, width - j)});
      }
    }
    runs.resize(round_up(runs.size(), kBlock), {0, problem.pixels(), 0});
  }

  int64_t group_size() const { return problem.inputs() * layout.plane_size(); }

  // Tasks that the work can keep busy. It is bound by loads, at about a quarter of a GEMM's speed.
  int64_t tasks() const { return task_count(problem.multiply_adds(), kProductGrain / 4); }

  void pad(int64_t image, int64_t group, float* planes) const {
    for (int64_t channel = 0; channel < problem.inputs(); ++channel) {
      layout.fill(problem.x_plane(image, group * problem.inputs() + channel),
                  planes + channel * layout.plane_size());
    }
  }

  const Correlation& problem;
  const PaddedLayout layout;
  const std::vector<int64_t> taps;
  std::vector<Run> runs;
};

void correlate_plane(const Plan& plan, const float* planes, const Matrix filter, float bias,
                     float* y) {
  const int64_t pixels = plan.problem.pixels();
  const int64_t* taps = plan.taps.data();
  for (const Run *runs = plan.runs.data(), *end = runs + plan.runs.size(); runs < end;
       runs += kBlock) {
    Vec sums[kBlock];
    const float* windows[kBlock];
    for (int i = 0; i < kBlock; ++i) {
      sums[i] = splat(bias), windows[i] = planes + runs[i].window_offset;
    }
    for (int64_t k = 0; k < filter.rows; ++k) {
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) sums[i] += *filter.row(k) * load(windows[i] + taps[k]);
    }
    // What spills past the end of a row is overwritten by the next.
#pragma GCC unroll 8
    for (int i = 0; i < kBlock; ++i) {
      store(y + runs[i].pixel, sums[i], std::min<int64_t>(kLanes, pixels - runs[i].pixel));
    }
  }
}

// Adds each tap's products with `y` to its vector in `sums`.
void accumulate_plane(const Plan& plan, const float* planes, const float* y, Vec* sums) {
  constexpr int kRuns = kBlock / 2;
  const int64_t* taps = plan.taps.data();
  const int64_t tap_count = plan.taps.size();
  for (const Run *runs = plan.runs.data(), *end = runs + plan.runs.size(); runs < end;
       runs += kRuns) {
    Vec factors[kRuns];
    IntVec masks[kRuns];
    const float* windows[kRuns];
    for (int i = 0; i < kRuns; ++i) {
      factors[i] = load(y + runs[i].pixel, runs[i].lanes);
      masks[i] = lane_indices() < static_cast<int32_t>(runs[i].lanes);
      windows[i] = planes + runs[i].window_offset;
    }
    for (int64_t k = 0; k < tap_count; ++k) {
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

void correlate(const Correlation& problem, const Filters& filters) {
  const Plan plan(problem);
  const int64_t count = problem.batch() * problem.groups, outputs = problem.outputs();
  parallel_for(count, count / plan.tasks(), [&](int64_t begin, int64_t end) {
    const Scratch<> planes(plan.group_size());
    std::fill_n(planes.data(), plan.group_size(), 0.0f);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / problem.groups, group = i % problem.groups;
      plan.pad(image, group, planes.data());
      for (int64_t j = 0; j < outputs; ++j) {
        const int64_t channel = group * outputs + j;
        correlate_plane(plan, planes.data(),
                        filters.of_group(group).block(0, j, plan.taps.size(), 1),
                        filters.bias ? filters.bias[channel] : 0, problem.y_plane(image, channel));
      }
    }
  });
}

void filter_gradient(const Correlation& problem, float* gradient) {
  const Plan plan(problem);
  const int64_t taps = plan.taps.size(), outputs = problem.outputs();
  const int64_t size = problem.y.shape[1] * taps;
  // The images are divided only if the groups are too few to go round.
  const int64_t parts = std::min(ceil_div(plan.tasks(), problem.groups), problem.batch());
  const int64_t count = problem.groups * parts;
  const Scratch<> others((parts - 1) * size);
  parallel_for(count, count / plan.tasks(), [&](int64_t begin, int64_t end) {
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
          accumulate_plane(plan, planes.data(), problem.y_plane(image, group * outputs + j),
                           &sums[j * taps]);
        }
      }
      float* target = (part ? &others[(part - 1) * size] : gradient) + group * outputs * taps;
      for (int64_t k = 0; k < outputs * taps; ++k) target[k] = sum_lanes(sums[k]);
    }
  });
  add_parts(others.data(), parts - 1, size, gradient);
}

}  // namespace sampan::direct
