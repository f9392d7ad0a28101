// The piecewise activations and their gradients. `max` and `min` pass on a NaN that comes second.
#include "cpu/elementwise/relu.h"

#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

void leaky_relu(const Call& call) {
  const float slope = call.attributes.real("negative_slope");
  map<1>(call, [=](Vec x) { return x < 0.0f ? x * slope : x; });
}

void leaky_relu_grad(const Call& call) {
  const float slope = call.attributes.real("negative_slope");
  map<2>(call, [=](Vec grad, Vec x) { return x < 0.0f ? grad * slope : grad; });
}

void hardtanh(const Call& call) {
  const float low = call.attributes.real("min"), high = call.attributes.real("max");
  map<1>(call, [=](Vec x) { return min(splat(high), max(splat(low), x)); });
}

void hardtanh_grad(const Call& call) {
  const float low = call.attributes.real("min"), high = call.attributes.real("max");
  map<2>(call, [=](Vec grad, Vec x) { return (x > low) & (x < high) ? grad : Vec{}; });
}

constexpr auto hardswish_grad = [](Vec grad, Vec x) {
  return x <= -3.0f ? Vec{} : x >= 3.0f ? grad : grad * (x * (1.0f / 3) + 0.5f);
};

const Registration kRegistrations[] = {
    {"relu", map_kernel<1>(relu)},
    {"relu_grad", map_kernel<2>([](Vec grad, Vec out) { return out > 0.0f ? grad : Vec{}; })},
    {"leaky_relu", {leaky_relu, all_float32}},
    {"leaky_relu_grad", {leaky_relu_grad, all_float32}},
    {"hardtanh", {hardtanh, all_float32}},
    {"hardtanh_grad", {hardtanh_grad, all_float32}},
    {"hardswish", map_kernel<1>(hardswish)},
    {"hardswish_grad", map_kernel<2>(hardswish_grad)},
};

}  // namespace
}  // namespace sampan
