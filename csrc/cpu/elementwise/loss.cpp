// The losses that compare an input with a label element by element, and their gradients.
#include "cpu/elementwise/map.h"
#include "cpu/simd/vector_math.h"

namespace sampan {
namespace {

constexpr auto huber_loss = [](const Attributes& attributes) {
  return [delta = attributes.real("delta")]<class V>(V input, V label) {
    const V error = abs(input - label), near = min(splat<V>(delta), error);
    return near * (error - 0.5f * near);
  };
};

constexpr auto huber_loss_grad = [](const Attributes& attributes) {
  return [delta = attributes.real("delta")]<class V>(V grad, V input, V label) {
    return grad * min(splat<V>(delta), max(splat<V>(-delta), input - label));
  };
};

constexpr float kIgnoredLabel = -100;

constexpr auto sigmoid_cross_entropy = [](Vec logit, Vec label) {
  const Vec loss = logit * ((logit > 0 ? splat(1) : Vec{}) - label) + softplus_excess(logit);
  return label == kIgnoredLabel ? Vec{} : loss;
};

constexpr auto sigmoid_cross_entropy_grad = [](Vec grad, Vec logit, Vec label) {
  // sigmoid(logit) - label would cancel where a prediction is confident and right.
  const Vec doubt = sigmoid(-abs(logit));
  const Vec slope = logit > 0 ? (1 - label) - doubt : doubt - label;
  return label == kIgnoredLabel ? Vec{} : grad * slope;
};

// Paddle's floors, which keep a certain and wrong prediction finite.
constexpr float kLeastLogarithm = -100, kLeastVariance = 1e-12f;

void binary_cross_entropy(const Call& call) {
  map<2, Float32, kComputeGrain>(call, [](Vec input, Vec label) {
    if (any((input < 0) | (input > 1))) throw BadData{};
    const Vec floor = splat(kLeastLogarithm);
    return (label - 1) * max(floor, log1p(-input)) - label * max(floor, log(input));
  });
}

constexpr auto binary_cross_entropy_grad = [](Vec grad, Vec input, Vec label) {
  return grad * (input - label) / max(splat(kLeastVariance), input * (1 - input));
};

const Registration kRegistrations[] = {
    {"huber_loss", parametric_kernel<2, Floats>(huber_loss)},
    {"huber_loss_grad", parametric_kernel<3, Floats>(huber_loss_grad)},
    {"sigmoid_cross_entropy", transcendental<2, Float32>(sigmoid_cross_entropy)},
    {"sigmoid_cross_entropy_grad", transcendental<3, Float32>(sigmoid_cross_entropy_grad)},
    {"binary_cross_entropy", {binary_cross_entropy, Float32::all_operands}},
    {"binary_cross_entropy_grad", map_kernel<3>(binary_cross_entropy_grad)},
};

}  // namespace
}  // namespace sampan
