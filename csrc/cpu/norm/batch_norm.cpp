// Batch normalisation.
#include "cpu/cast.h"
#include "cpu/norm/moments.h"

namespace sampan {
namespace {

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
bool has_statistics(const Call& call) {
  const Array& x = call.inputs[0];
  return all_float32(call) && x.numel() > x.shape[call.attributes.integer("axis")];
}

const Registration kRegistrations[] = {
    {"batch_norm", over_first(batch_norm, has_statistics)},
    {"batch_norm_grad", over_first(batch_norm_grad, has_statistics)},
    {"frozen_batch_norm", over_first(frozen_batch_norm)},
    {"update_running_statistics", {update_running_statistics, Float32::all_inputs}},
};

}  // namespace
}  // namespace sampan
