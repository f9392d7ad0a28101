// Batch normalisation.
#include <atomic>

#include "cpu/cast.h"
#include "cpu/norm/channel_slices.h"
#include "cpu/norm/column_bands.h"
#include "cpu/norm/moments.h"

namespace sampan {
namespace {

// Applies a function for each channel to the first input.
struct Normalizer {
  Normalizer(const Call& call, const Array& weights, const Array& biases)
      : input(contiguous(call.inputs[0])),
        shape(input.shape, call.attributes.integer("axis")),
        weight(or_filled(weights, shape.length, 1)),
        bias(or_filled(biases, shape.length, 0)),
        output(call.outputs[0]),
        epsilon(epsilon_of(call)) {}

  // `channel` may be any part of one.
  template <class T>
  void apply(const auto& channel, const Moments& moments) const {
    const Affine normalize = Affine::standardizing(moments, epsilon)
                                 .then(channel.read(weight.data()), channel.read(bias.data()));
    const T* x = input.data<T>();
    T* y = output.data<T>();
    stored_as<T>(channel).fill(y, [&](int64_t i, auto lanes) {
      channel.prefetch_next_run(y + i);
      return normalize(x + i, lanes);
    });
  }

  const Array input;
  const AroundAxis shape;
  const Array weight, bias;
  const Array& output;
  const float epsilon;
};

std::array<Vec, 2> as_vectors(const std::array<double, 2>& totals) {
  return {splat(static_cast<float>(totals[0])), splat(static_cast<float>(totals[1]))};
}

// Writes the moments of a block's channels, as `measure` finds them.
template <class T>
void measure_block(const ChannelSlices& block, const AroundAxis& shape, const T* x,
                   float* statistics) {
  std::vector<float> centres(block.end - block.begin);
  std::vector<char> is_done(centres.size());
  for (int pass = 0; pass < 2 && std::ranges::count(is_done, false); ++pass) {
    const auto totals = block.totals([&, x](const Runs& slice) {
      const int64_t i = slice.index - block.begin;
      return is_done[i] ? std::array<Vec, 2>{}
                        : sums_around(stored_as<T>(slice), x, splat(centres[i]));
    });
    for (size_t i = 0; i < totals.size(); ++i) {
      if (is_done[i]) continue;
      const Moments moments = Moments::around(splat(centres[i]), as_vectors(totals[i]),
                                              static_cast<float>(shape.outer * shape.inner));
      moments.write(Runs::row(block.begin + i, 0), statistics, shape.length);
      centres[i] = moments.mean[0], is_done[i] = moments.is_accurate();
    }
  }
}

// The same for channels that are last.
template <class T>
void measure_columns(const AroundAxis& shape, const T* x, float* statistics) {
  std::fill_n(statistics, shape.length, 0.0f);
  std::atomic<bool> is_accurate = false;
  for (int pass = 0; pass < 2 && !is_accurate.exchange(true); ++pass) {
    ColumnBands(shape).total(
        [=](const Columns& band) { return sums_around(band, x, band.read(statistics)); },
        [&](const Columns& channels, const std::array<Vec, 2>& totals) {
          const Moments moments = Moments::around(channels.read(statistics), totals, shape.outer);
          moments.write(channels, statistics, shape.length);
          if (!moments.is_accurate()) is_accurate = false;
        });
  }
}

void batch_norm(const Call& call) {
  const Normalizer normalize(call, call.inputs[1], call.inputs[2]);
  const AroundAxis& shape = normalize.shape;
  float* statistics = call.outputs[1].data();
  visit_storage(normalize.input.dtype, [&]<class T> {
    const auto apply = [&](const auto& part) {
      normalize.apply<T>(part, Moments::read(part, statistics, shape.length));
    };
    if (shape.inner == 1) {
      measure_columns(shape, normalize.input.data<T>(), statistics);
      return ColumnBands(shape).each(apply);
    }
    ChannelSlices::for_each_block(shape, [&](const ChannelSlices& block) {
      measure_block(block, shape, normalize.input.data<T>(), statistics);
      block.each(apply);
    });
  });
}

void frozen_batch_norm(const Call& call) {
  const Normalizer normalize(call, call.inputs[3], call.inputs[4]);
  const AroundAxis& shape = normalize.shape;
  const Array mean = contiguous(call.inputs[1]), variance = contiguous(call.inputs[2]);
  visit_storage(normalize.input.dtype, [&]<class T> {
    const auto apply = [&](const auto& channel) {
      normalize.apply<T>(channel,
                         {channel.read(mean.data()), Vec{}, channel.read(variance.data())});
    };
    if (shape.inner == 1) return ColumnBands(shape).each(apply);
    ChannelSlices::for_each_block(shape, [&](const ChannelSlices& block) { block.each(apply); });
  });
}

template <class T>
void batch_norm_grad_of(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const AroundAxis shape(input.shape, call.attributes.integer("axis"));
  const int64_t channels = shape.length;
  const Array weights = or_filled(call.inputs[2], channels, 1);
  const Array moments = contiguous(call.inputs[3]);
  const T *dy = gradient.data<T>(), *x = input.data<T>();
  const float *weight = weights.data(), *statistics = moments.data(), epsilon = epsilon_of(call);
  const float share = static_cast<float>(1.0 / (shape.outer * shape.inner));
  T* dx = call.outputs[0].data<T>();
  float *dweight = call.outputs[1].data(), *dbias = call.outputs[2].data();

  // A part of a channel may be too small to hide a root and a division.
  const Scratch<> scales(channels);
  for (int64_t c = 0; c < channels; ++c)
    scales[c] = 1 / std::sqrt(statistics[2 * channels + c] + epsilon);
  const auto standardizing = [=, scale = scales.data()](const auto& channel) {
    return Affine::standardizing(Moments::read(channel, statistics, channels), channel.read(scale));
  };
  const auto sums_of = [=](const auto& channel) {
    const Affine standardize = standardizing(channel);
    return light_sums(stored_as<T>(channel), [&](int64_t i, auto lanes) {
      const Vec g = load_wide(dy + i, lanes);
      return std::array{g, g * standardize(x + i, lanes)};
    });
  };
  const auto write_sums = [=](const auto& channel, const std::array<Vec, 2>& totals) {
    channel.write(dbias, totals[0]);
    channel.write(dweight, totals[1]);
  };
  const auto write_dx = [=](const auto& channel) {
    const Affine standardize = standardizing(channel);
    const Vec scale = standardize.scale * channel.read(weight);
    const Affine trend =
        standardize.then(channel.read(dweight) * share, channel.read(dbias) * share);
    stored_as<T>(channel).fill(dx, [&](int64_t i, auto lanes) {
      return (load_wide(dy + i, lanes) - trend(x + i, lanes)) * scale;
    });
  };
  if (shape.inner == 1) {
    ColumnBands(shape).total(sums_of, write_sums);
    return ColumnBands(shape).each(write_dx);
  }
  ChannelSlices::for_each_block(shape, [&](const ChannelSlices& block) {
    int64_t channel = block.begin;
    for (const auto& totals : block.totals(sums_of)) {
      write_sums(Runs::row(channel++, 0), as_vectors(totals));
    }
    block.each(write_dx);
  });
}

void batch_norm_grad(const Call& call) {
  visit_storage(call.inputs[0].dtype, [&]<class T> { batch_norm_grad_of<T>(call); });
}

void update_running_statistics(const Call& call) {
  const Array moments = contiguous_as(call.inputs[2], DType::kFloat32);
  const int64_t channels = moments.shape[1];
  if (call.inputs[3].numel() <= channels) return;
  const double momentum = call.attributes.real("momentum");
  const auto blend = [&](const Array& running, const float* batch) {
    const Array values = contiguous_as(running, DType::kFloat32);
    for (int64_t c = 0; c < channels; ++c) {
      values.data()[c] =
          static_cast<float>(momentum * values.data()[c] + (1 - momentum) * batch[c]);
    }
    if (values.address != running.address) copy(contiguous_as(values, running.dtype), running);
  };
  blend(call.inputs[0], moments.data());
  blend(call.inputs[1], moments.data() + 2 * channels);
}

// A batch with one value for each channel is left to the bodies, which pass it through.
template <StoredOperands kStored = StoredOperands{}>
bool has_statistics(const Call& call) {
  const Array& x = call.inputs[0];
  return float32_or_half<kStored>(call) && x.numel() > x.shape[call.attributes.integer("axis")];
}

const Registration kRegistrations[] = {
    {"batch_norm", over_first<batch_norm>(has_statistics<>)},
    {"batch_norm_grad",
     over_first<batch_norm_grad, kGradientOperands>(has_statistics<kGradientOperands>)},
    {"frozen_batch_norm", over_first<frozen_batch_norm>(float32_or_half<>)},
    {"update_running_statistics", {update_running_statistics, Float32::all_inputs}},
};

}  // namespace
}  // namespace sampan
