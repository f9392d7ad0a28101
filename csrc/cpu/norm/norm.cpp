// Layer and batch normalisation.
#include "cpu/copy.h"
#include "cpu/groups.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// A variance taken in one pass loses about log2(1 + mean² / variance) bits to cancellation. Past
// this ratio a second pass measures around the mean.
constexpr float kMostCancellation = 4;

// A group's statistics. The mean is `mean + remainder`, the second being what rounding left out.
struct Moments {
  Vec mean, remainder, variance;

  // The ops' `moments` tensor has a row for each member, of `count` elements.
  static Moments read(const auto& group, const float* rows, int64_t count) {
    return {group.read(rows), group.read(rows + count), group.read(rows + 2 * count)};
  }
  void write(const auto& group, float* rows, int64_t count) const {
    group.write(rows, mean);
    group.write(rows + count, remainder);
    group.write(rows + 2 * count, variance);
  }
};

Moments measure_around(const auto& group, const float* x, Vec centre) {
  const auto [total, squares] = sums<2>(group, [&](int64_t i, auto lanes) {
    group.prefetch_next_run(x + i);
    const Vec offset = load(x + i, lanes, centre[0]) - centre;
    return std::array{offset, offset * offset};
  });
  const Vec offset = total / group.size(), mean = centre + offset;
  return {mean, offset - (mean - centre), max(Vec{}, squares / group.size() - offset * offset)};
}

Moments measure(const auto& group, const float* x) {
  Moments moments{};
  for (int pass = 0; pass < 2; ++pass) {
    moments = measure_around(group, x, moments.mean);
    const IntVec is_accurate =
        (moments.mean * moments.mean <= kMostCancellation * moments.variance) &
        (moments.variance < INFINITY);
    if (sum_lanes(is_accurate ? Vec{} : splat(1)) == 0) break;
  }
  return moments;
}

// The function `(x - mean) * scale + shift`. Folding the mean into the shift would cancel digits.
struct Affine {
  Vec mean, scale, shift;

  static Affine standardizing(const Moments& moments, float epsilon) {
    const Vec scale = 1 / sqrt(moments.variance + epsilon);
    return {moments.mean, scale, -moments.remainder * scale};
  }

  // This function followed by `y * weight + bias`.
  Affine then(Vec weight, Vec bias) const { return {mean, scale * weight, shift * weight + bias}; }

  Vec operator()(Vec x) const { return (x - mean) * scale + shift; }
  // Unused lanes get the mean, so that they stay finite.
  Vec operator()(const float* x, int64_t lanes) const { return (*this)(load(x, lanes, mean[0])); }
};

// An optional weight or bias, with `fill` in every element if it is absent.
Array or_filled(const Array& parameter, int64_t size, float fill) {
  if (parameter) return contiguous(parameter);
  const Array filled = Array::empty({size});
  std::fill_n(filled.data(), size, fill);
  return filled;
}

float epsilon_of(const Call& call) { return static_cast<float>(call.attributes.real("epsilon")); }

void layer_norm(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t rows = call.outputs[1].shape[1], width = input.numel() / rows;
  const Array weights = or_filled(call.inputs[1], width, 1);
  const Array biases = or_filled(call.inputs[2], width, 0);
  const float *x = input.data(), *weight = weights.data(), *bias = biases.data();
  float *y = call.outputs[0].data(), *statistics = call.outputs[1].data();
  for_each_row(rows, width, [=, epsilon = epsilon_of(call)](const Runs& row) {
    const Moments moments = measure(row, x);
    moments.write(row, statistics, rows);
    const Affine standardize = Affine::standardizing(moments, epsilon);
    for_each_vector(width, [&](int64_t i, auto lanes) {
      const Vec standard = standardize(x + row.first + i, lanes);
      store(y + row.first + i, standard * load(weight + i, lanes) + load(bias + i, lanes), lanes);
    });
  });
}

// Both gradients below are, with y the standardised x and g its gradient,
//   dx = (g - mean(g) - y * mean(g * y)) / deviation.

void layer_norm_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const Array moments = contiguous(call.inputs[3]);
  const int64_t rows = moments.shape[1], width = input.numel() / rows;
  const Array weights = or_filled(call.inputs[2], width, 1);
  const float *dy = gradient.data(), *x = input.data(), *weight = weights.data();
  const float *statistics = moments.data(), epsilon = epsilon_of(call);
  float* dx = call.outputs[0].data();

  // Each band of rows sums its own share of the parameters' gradients. Short bands keep those sums
  // accurate, and a bound on their number keeps the shares small.
  const int64_t bands = std::max(task_count(rows, ceil_div(kMemoryGrain / 2, width)),
                                 std::min<int64_t>(rows / 64, 256));
  const Scratch<> shares(2 * bands * width);
  float *weight_shares = shares.data(), *bias_shares = weight_shares + bands * width;
  const auto band_number = [](int64_t band) { return band; };
  for_each_group(bands, rows / bands * width, band_number, [=](int64_t band) {
    float *dweight = weight_shares + band * width, *dbias = bias_shares + band * width;
    std::fill_n(dweight, width, 0.0f);
    std::fill_n(dbias, width, 0.0f);
    for (int64_t r = rows * band / bands, end = rows * (band + 1) / bands; r < end; ++r) {
      const Runs row = Runs::row(r, width);
      const Affine standardize =
          Affine::standardizing(Moments::read(row, statistics, rows), epsilon);
      const auto [total, along] = sums<2>(row, [&](int64_t i, auto lanes) {
        const Vec g = load(dy + i, lanes) * load(weight + (i - row.first), lanes);
        return std::array{g, g * standardize(x + i, lanes)};
      });
      const Vec mean = total / row.size(), slope = along / row.size();
      for_each_vector(width, [&](int64_t i, auto lanes) {
        const Vec d = load(dy + row.first + i, lanes), y = standardize(x + row.first + i, lanes);
        const Vec g = d * load(weight + i, lanes);
        store(dx + row.first + i, (g - mean - y * slope) * standardize.scale, lanes);
        store(dweight + i, load(dweight + i, lanes) + d * y, lanes);
        store(dbias + i, load(dbias + i, lanes) + d, lanes);
      });
    }
  });
  float *dweight = call.outputs[1].data(), *dbias = call.outputs[2].data();
  for_each_column(1, bands, width, [=](const Columns& columns) {
    const auto totals = sums<2>(columns, [&](int64_t i, int64_t lanes) {
      return std::array{load(weight_shares + i, lanes), load(bias_shares + i, lanes)};
    });
    columns.write(dweight, totals[0]);
    columns.write(dbias, totals[1]);
  });
}

// Normalises the first input's channels by `moments_of(channel, x)`.
void normalize_channels(const Call& call, const Array& weight_input, const Array& bias_input,
                        const auto& moments_of) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t axis = call.attributes.integer("axis"), channels = input.shape[axis];
  const Array weights = or_filled(weight_input, channels, 1);
  const Array biases = or_filled(bias_input, channels, 0);
  const float *x = input.data(), *weight = weights.data(), *bias = biases.data();
  float* y = call.outputs[0].data();
  for_each_channel(input.shape, axis, [=, epsilon = epsilon_of(call)](const auto& channel) {
    const Affine normalize = Affine::standardizing(moments_of(channel, x), epsilon)
                                 .then(channel.read(weight), channel.read(bias));
    channel.each([&](int64_t i, auto lanes) {
      channel.prefetch_next_run(y + i);
      store(y + i, normalize(x + i, lanes), lanes);
    });
  });
}

void batch_norm(const Call& call) {
  float* statistics = call.outputs[1].data();
  const int64_t channels = call.outputs[1].shape[1];
  normalize_channels(call, call.inputs[1], call.inputs[2],
                     [=](const auto& channel, const float* x) {
                       const Moments moments = measure(channel, x);
                       moments.write(channel, statistics, channels);
                       return moments;
                     });
}

void frozen_batch_norm(const Call& call) {
  const Array means = contiguous(call.inputs[1]), variances = contiguous(call.inputs[2]);
  const float *mean = means.data(), *variance = variances.data();
  normalize_channels(call, call.inputs[3], call.inputs[4], [=](const auto& channel, const float*) {
    return Moments{channel.read(mean), Vec{}, channel.read(variance)};
  });
}

void batch_norm_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const int64_t axis = call.attributes.integer("axis"), channels = input.shape[axis];
  const Array weights = or_filled(call.inputs[2], channels, 1),
              moments = contiguous(call.inputs[3]);
  const float *dy = gradient.data(), *x = input.data(), *weight = weights.data();
  const float *statistics = moments.data(), epsilon = epsilon_of(call);
  float *dx = call.outputs[0].data(), *dweight = call.outputs[1].data();
  float* dbias = call.outputs[2].data();
  for_each_channel(input.shape, axis, [=](const auto& channel) {
    const Affine standardize =
        Affine::standardizing(Moments::read(channel, statistics, channels), epsilon);
    const auto [total, along] = sums<2>(channel, [&](int64_t i, auto lanes) {
      const Vec g = load(dy + i, lanes);
      return std::array{g, g * standardize(x + i, lanes)};
    });
    channel.write(dweight, along);
    channel.write(dbias, total);
    const Vec scale = standardize.scale * channel.read(weight);
    const Affine trend = standardize.then(along / channel.size(), total / channel.size());
    channel.each([&](int64_t i, auto lanes) {
      store(dx + i, (load(dy + i, lanes) - trend(x + i, lanes)) * scale, lanes);
    });
  });
}

void update_running_statistics(const Call& call) {
  const Array moments = contiguous(call.inputs[2]);
  const int64_t channels = moments.shape[1];
  if (call.inputs[3].numel() <= channels) return;
  const double momentum = call.attributes.real("momentum");
  const auto blend = [&](const Array& running, const float* batch) {
    for (int64_t c = 0; c < channels; ++c) {
      float& value = running.data()[c * running.strides[0]];
      value = static_cast<float>(momentum * value + (1 - momentum) * batch[c]);
    }
  };
  blend(call.inputs[0], moments.data());
  blend(call.inputs[1], moments.data() + 2 * channels);
}

// A batch with one value for each channel is left to the bodies, which pass it through.
bool has_statistics(const Call& call) {
  const Array& x = call.inputs[0];
  return all_float32(call) && x.numel() > x.shape[call.attributes.integer("axis")];
}

// Each element of the first input is last read just before its result is written.
constexpr Kernel over_first(void (*run)(const Call&), bool (*accepts)(const Call&) = all_float32) {
  return {run, accepts, false, nullptr,
          [](const Call&, size_t input, size_t output) { return input == 0 && output == 0; }};
}

const Registration kRegistrations[] = {
    {"layer_norm", over_first(layer_norm)},
    {"layer_norm_grad", over_first(layer_norm_grad)},
    {"batch_norm", over_first(batch_norm, has_statistics)},
    {"batch_norm_grad", over_first(batch_norm_grad, has_statistics)},
    {"frozen_batch_norm", over_first(frozen_batch_norm)},
    {"update_running_statistics", {update_running_statistics, all_float32}},
};

}  // namespace
}  // namespace sampan
