// PReLU, and both of its gradients in one pass.
#include <numeric>
#include <vector>

#include "cpu/copy.h"
#include "cpu/elementwise/map.h"
#include "cpu/groups.h"

namespace sampan {
namespace {

// The last axis of `x` along which the slopes differ, if they do.
int64_t slope_axis(const Array& x, const Array& slopes) {
  int64_t axis = slopes.rank() - 1;
  while (axis > 0 && slopes.shape[axis] == 1) --axis;
  return axis + x.rank() - slopes.rank();
}

template <class T>
void differentiate_prelu(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const Array slopes = contiguous(call.inputs[2]);
  const T *dy = gradient.data<T>(), *x = input.data<T>();
  const float* slope = slopes.data();
  T* dx = call.outputs[0].data<T>();
  float* dslope = call.outputs[1].data();
  // Writes a group's part of `dx`, and returns its part of the slope's gradient.
  const auto differentiate = [=](const auto& group, Vec factor) {
    Vec total{}, error{};
    stored_as<T>(group).each_block([&](const auto& block) {
      Vec partial{};
      block.template fill<Ties::kToEven>(dx, [&](int64_t i, auto lanes) {
        const Vec g = load_wide(dy + i, lanes), value = load_wide(x + i, lanes);
        partial += value > 0 ? Vec{} : g * value;
        return value > 0 ? g : g * factor;
      });
      add_compensated(total, error, partial);
    });
    return group.fold(total, [](Vec a, Vec b) { return a + b; });
  };
  if (slopes.numel() > 1) {
    return for_each_channel(input.shape, slope_axis(input, slopes), [=](const auto& channel) {
      channel.write(dslope, differentiate(channel, channel.read(slope)));
    });
  }
  constexpr int64_t kPiece = 4096;
  const int64_t size = input.numel();
  std::vector<float> parts(ceil_div(size, kPiece));
  const auto piece = [=](int64_t i) {
    return Runs{i, i * kPiece, std::min(kPiece, size - i * kPiece)};
  };
  for_each_group(parts.size(), kPiece, piece, [=, part = parts.data()](const Runs& run) {
    run.write(part, differentiate(run, splat(*slope)));
  });
  *dslope = static_cast<float>(std::accumulate(parts.begin(), parts.end(), 0.0));
}

void prelu_grad(const Call& call) {
  visit_storage(call.inputs[0].dtype, [&]<class T> { differentiate_prelu<T>(call); });
}

bool has_one_axis_of_slopes(const Call& call) {
  const Array &x = call.inputs[1], &slopes = call.inputs[2];
  return float32_or_half<kGradientOperands>(call) && call.inputs[0].shape == x.shape &&
         call.outputs[0].shape == x.shape &&
         (slopes.numel() == 1 || slopes.numel() == *std::ranges::max_element(slopes.shape));
}

const Registration kRegistrations[] = {
    {"prelu", map_kernel<2>([](Vec x, Vec slope) { return x > 0 ? x : x * slope; })},
    {"prelu_grad", {widening_the_rest<prelu_grad, kGradientOperands>, has_one_axis_of_slopes}},
};

}  // namespace
}  // namespace sampan
