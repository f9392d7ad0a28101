// Layer, group and batch normalisation in float64, whose sums need no compensation.
#include <cmath>

#include "cpu/copy.h"
#include "cpu/simd/vector_types.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// How an array falls into groups with their own moments, each of `runs` runs of adjacent elements.
struct Groups {
  int64_t count, runs, length, group_stride, run_stride;
  // A run's parameter is `group * per_group + run * per_run`, modulo `parameters`. With neither,
  // each element of a run has its own.
  int64_t parameters, per_group, per_run;

  static Groups of_layer(const Call&, const Array& x, int64_t count) {
    const int64_t width = x.numel() / count;
    return {count, 1, width, width, 0, width, 0, 0};
  }
  static Groups of_sample(const Call&, const Array& x, int64_t count) {
    const int64_t plane = x.shape.product(2, x.rank()), members = x.numel() / count / plane;
    return {count, members, plane, members * plane, plane, x.shape[1], members, 1};
  }
  static Groups of_batch(const Call& call, const Array& x, int64_t count) {
    const int64_t plane = x.shape.product(call.attributes.integer("axis") + 1, x.rank());
    return {count, x.numel() / count / plane, plane, plane, count * plane, count, 1, 0};
  }

  int64_t size() const { return runs * length; }
  int64_t grain() const { return ceil_div(kMemoryGrain / 4, size()); }
  bool is_by_element() const { return per_group == 0; }

  // Calls `body(offset, parameter)` for each run.
  void for_each_run(int64_t group, const auto& body) const {
    for (int64_t run = 0; run < runs; ++run) {
      body(group * group_stride + run * run_stride,
           (group * per_group + run * per_run) % parameters);
    }
  }

  // The parameters of a run's elements from `i` on, or `fill` if there are none.
  DoubleVec read(const double* values, int64_t first, int64_t i, int64_t lanes, double fill) const {
    if (!values) return splat<DoubleVec>(fill);
    return is_by_element() ? load(values + i, lanes) : splat<DoubleVec>(values[first]);
  }
};

using Grouping = Groups (*)(const Call&, const Array& x, int64_t count);

// Sums both of `terms(i, lanes)`, which are 0 in unused lanes.
std::array<double, 2> sum_pairs(int64_t length, const auto& terms) {
  DoubleVec sums[2] = {};
  for_each_vector_of<double>(length, [&](int64_t i, auto lanes) {
    const auto [first, second] = terms(i, lanes);
    sums[0] += first, sums[1] += second;
  });
  return {sum_lanes(sums[0]), sum_lanes(sums[1])};
}

// The means of a group's distances from `centre`, and of their squares.
std::array<double, 2> means_around(const Groups& groups, int64_t group, const double* x,
                                   double centre) {
  std::array<double, 2> totals{};
  groups.for_each_run(group, [&](int64_t offset, int64_t) {
    const auto [gaps, squares] = sum_pairs(groups.length, [&](int64_t i, auto lanes) {
      const DoubleVec gap = load(x + offset + i, lanes, centre) - centre;
      return std::array{gap, gap * gap};
    });
    totals[0] += gaps, totals[1] += squares;
  });
  return {totals[0] / groups.size(), totals[1] / groups.size()};
}

struct Standardizer {
  // `moments` has three rows of `count` elements: the mean, what rounding left out, the variance.
  Standardizer(const double* moments, int64_t count, double epsilon)
      : mean(moments[0]),
        remainder(moments[count]),
        scale(1 / std::sqrt(moments[2 * count] + epsilon)) {}

  DoubleVec operator()(const double* x, int64_t lanes) const {
    return (load(x, lanes, mean) - mean - remainder) * scale;
  }

  double mean, remainder, scale;
};

[[gnu::flatten]] void normalize_group(const Groups groups, int64_t group, const double* x,
                                      const double* weight, const double* bias, double epsilon,
                                      double* y, double* moments) {
  const double mean = means_around(groups, group, x, 0)[0];
  const auto [remainder, square] = means_around(groups, group, x, mean);
  moments[group] = mean, moments[groups.count + group] = remainder;
  moments[2 * groups.count + group] = std::max(square - remainder * remainder, 0.0);
  const Standardizer standardize(moments + group, groups.count, epsilon);
  groups.for_each_run(group, [&](int64_t offset, int64_t parameter) {
    for_each_vector_of<double>(groups.length, [&](int64_t i, auto lanes) {
      const DoubleVec scaled =
          standardize(x + offset + i, lanes) * groups.read(weight, parameter, i, lanes, 1);
      store(y + offset + i, scaled + groups.read(bias, parameter, i, lanes, 0), lanes);
    });
  });
}

// Adds the group's part of the parameters' gradients to `dweight` and `dbias`.
[[gnu::flatten]] void differentiate_group(const Groups groups, int64_t group, const double* dy,
                                          const double* x, const double* weight,
                                          const Standardizer standardize, double* dx,
                                          double* dweight, double* dbias) {
  double mean = 0, slope = 0;
  groups.for_each_run(group, [&](int64_t offset, int64_t parameter) {
    auto [total, along] = sum_pairs(groups.length, [&](int64_t i, auto lanes) {
      DoubleVec g = load(dy + offset + i, lanes);
      const DoubleVec y = standardize(x + offset + i, lanes);
      if (groups.is_by_element()) {
        store(dweight + i, load(dweight + i, lanes) + g * y, lanes);
        store(dbias + i, load(dbias + i, lanes) + g, lanes);
        g *= groups.read(weight, parameter, i, lanes, 1);
      }
      return std::array{g, g * y};
    });
    if (!groups.is_by_element()) {
      dweight[parameter] += along, dbias[parameter] += total;
      if (weight) total *= weight[parameter], along *= weight[parameter];
    }
    mean += total / groups.size(), slope += along / groups.size();
  });
  groups.for_each_run(group, [&](int64_t offset, int64_t parameter) {
    for_each_vector_of<double>(groups.length, [&](int64_t i, auto lanes) {
      const DoubleVec g =
          load(dy + offset + i, lanes) * groups.read(weight, parameter, i, lanes, 1);
      const DoubleVec trend = mean + standardize(x + offset + i, lanes) * slope;
      store(dx + offset + i, (g - trend) * standardize.scale, lanes);
    });
  });
}

template <Grouping kGrouping>
void normalize(const Call& call) {
  const Array x = contiguous(call.inputs[0]), &moments = call.outputs[1];
  const Array weight = contiguous(call.inputs[1]), bias = contiguous(call.inputs[2]);
  const Groups groups = kGrouping(call, x, moments.shape[1]);
  const double epsilon = call.attributes.real("epsilon");
  parallel_for(groups.count, groups.grain(), [&](int64_t group, int64_t end) {
    for (; group < end; ++group) {
      normalize_group(groups, group, x.data<double>(), weight.data<double>(), bias.data<double>(),
                      epsilon, call.outputs[0].data<double>(), moments.data<double>());
    }
  });
}

template <Grouping kGrouping>
void differentiate(const Call& call) {
  const Array dy = contiguous(call.inputs[0]), x = contiguous(call.inputs[1]);
  const Array weight = contiguous(call.inputs[2]), moments = contiguous(call.inputs[3]);
  const Groups groups = kGrouping(call, x, moments.shape[1]);
  const double epsilon = call.attributes.real("epsilon");
  // Each task has its own row of both parameters' gradients.
  const int64_t tasks = task_count(groups.count, groups.grain()), width = groups.parameters;
  const Scratch<double> shares(tasks * 2 * width);
  parallel_tasks(tasks, [&](int64_t task) {
    double* const share = &shares[task * 2 * width];
    std::fill_n(share, 2 * width, 0.0);
    const int64_t end = groups.count * (task + 1) / tasks;
    for (int64_t group = groups.count * task / tasks; group < end; ++group) {
      differentiate_group(groups, group, dy.data<double>(), x.data<double>(), weight.data<double>(),
                          {moments.data<double>() + group, groups.count, epsilon},
                          call.outputs[0].data<double>(), share, share + width);
    }
  });
  for (int64_t i = 2 * width; i < tasks * 2 * width; ++i) shares[i % (2 * width)] += shares[i];
  std::copy_n(&shares[0], width, call.outputs[1].data<double>());
  std::copy_n(&shares[width], width, call.outputs[2].data<double>());
}

bool all_float64(const Call& call) {
  return std::ranges::all_of(call.inputs,
                             [](const Array& x) { return !x || x.dtype == DType::kFloat64; });
}

// With the channels last, runs would be single elements.
bool has_planes(const Call& call) {
  const Array& x = call.inputs[0];
  return all_float64(call) && x.shape.product(call.attributes.integer("axis") + 1, x.rank()) > 1;
}

const Registration kRegistrations[] = {
    {"layer_norm", {normalize<Groups::of_layer>, all_float64}},
    {"layer_norm_grad", {differentiate<Groups::of_layer>, all_float64}},
    {"group_norm", {normalize<Groups::of_sample>, all_float64}},
    {"group_norm_grad", {differentiate<Groups::of_sample>, all_float64}},
    {"batch_norm", {normalize<Groups::of_batch>, has_planes}},
    {"batch_norm_grad", {differentiate<Groups::of_batch>, has_planes}},
};

}  // namespace
}  // namespace sampan
