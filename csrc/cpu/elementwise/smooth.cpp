// Transcendental functions, the activations made of them, and their gradients.
#include <numbers>

#include "cpu/elementwise/map.h"
#include "cpu/simd/normal_distribution.h"
#include "cpu/simd/vector_math.h"

namespace sampan {
namespace {

// Hendrycks and Gimpel's tanh approximation of it, as sigmoid(kLinear * x + kCubic * x^3).
[[gnu::always_inline]] inline Normal approximate_normal(Vec x) {
  constexpr float kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr float kCubic = 0.044715f * kLinear;
  const Vec cdf = sigmoid(x * (kLinear + kCubic * (x * x)));
  return {cdf, cdf * (1.0f - cdf) * (kLinear + 3 * kCubic * (x * x))};
}

template <Normal (&distribution)(Vec)>
void gelu_with(const Call& call) {
  map<1>(call, [](Vec x) { return x * distribution(x).cdf; }, kComputeGrain);
}

template <Normal (&distribution)(Vec)>
void gelu_grad_with(const Call& call) {
  const auto gradient = [](Vec grad, Vec x) {
    // The slope is 0 or 1 beyond these bounds, where the powers of x could overflow.
    x = min(splat(40), max(splat(-40), x));
    const auto [cdf, density] = distribution(x);
    return grad * (cdf + x * density);
  };
  map<2>(call, gradient, kComputeGrain);
}

void gelu(const Call& call) {
  call.attributes.flag("approximate") ? gelu_with<approximate_normal>(call)
                                      : gelu_with<normal>(call);
}

void gelu_grad(const Call& call) {
  call.attributes.flag("approximate") ? gelu_grad_with<approximate_normal>(call)
                                      : gelu_grad_with<normal>(call);
}

constexpr auto silu_grad = [](Vec grad, Vec x) {
  const Vec gate = sigmoid(x);
  return grad * gate * (1.0f + x * (1.0f - gate));
};

constexpr auto logaddexp = [](Vec x, Vec y) {
  // Equal infinities have no difference.
  return max(x, y) + log1p(exp(x == y ? Vec{} : -abs(x - y)));
};

const Registration kRegistrations[] = {
    {"exp", map_kernel<1, kComputeGrain>([](Vec x) { return exp(x); })},
    {"log", map_kernel<1, kComputeGrain>([](Vec x) { return log(x); })},
    {"expm1", map_kernel<1, kComputeGrain>([](Vec x) { return expm1(x); })},
    {"log1p", map_kernel<1, kComputeGrain>([](Vec x) { return log1p(x); })},
    {"logaddexp", map_kernel<2, kComputeGrain>(logaddexp)},
    {"erf", map_kernel<1, kComputeGrain>([](Vec x) { return erf(x); })},
    {"tanh", map_kernel<1, kComputeGrain>([](Vec x) { return tanh(x); })},
    {"tanh_grad", map_kernel<2>([](Vec grad, Vec out) { return grad * (1.0f - out * out); })},
    {"sigmoid", map_kernel<1, kComputeGrain>([](Vec x) { return sigmoid(x); })},
    {"sigmoid_grad", map_kernel<2>([](Vec grad, Vec out) { return grad * out * (1.0f - out); })},
    {"silu", map_kernel<1, kComputeGrain>([](Vec x) { return x * sigmoid(x); })},
    {"silu_grad", map_kernel<2, kComputeGrain>(silu_grad)},
    {"gelu", in_place(gelu)},
    {"gelu_grad", in_place(gelu_grad)},
};

}  // namespace
}  // namespace sampan
