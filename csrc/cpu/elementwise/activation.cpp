// Activations and their gradients. `max` and `min` pass on a NaN that comes second.
#include <numbers>

#include "cpu/elementwise/map.h"
#include "cpu/elementwise/relu.h"
#include "cpu/simd/normal_distribution.h"

namespace sampan {
namespace {

constexpr auto relu_grad = []<class V>(V grad, V out) { return out > 0 ? grad : V{}; };

constexpr auto leaky_relu = [](const Attributes& attributes) {
  return [slope = attributes.real("negative_slope")]<class V>(V x) {
    return x < 0 ? x * splat<V>(slope) : x;
  };
};

constexpr auto leaky_relu_grad = [](const Attributes& attributes) {
  return [slope = attributes.real("negative_slope")]<class V>(V grad, V x) {
    return x < 0 ? grad * splat<V>(slope) : grad;
  };
};

constexpr auto hardtanh = [](const Attributes& attributes) {
  return [low = attributes.real("min"), high = attributes.real("max")]<class V>(V x) {
    return min(splat<V>(high), max(splat<V>(low), x));
  };
};

constexpr auto hardtanh_grad = [](const Attributes& attributes) {
  return [low = attributes.real("min"), high = attributes.real("max")]<class V>(V grad, V x) {
    return (x > splat<V>(low)) & (x < splat<V>(high)) ? grad : V{};
  };
};

constexpr auto softshrink = [](const Attributes& attributes) {
  return [limit = attributes.real("threshold")]<class V>(V x) {
    return x - min(splat<V>(limit), max(splat<V>(-limit), x));
  };
};

constexpr auto softshrink_grad = [](const Attributes& attributes) {
  return [limit = attributes.real("threshold")]<class V>(V grad, V x) {
    return abs(x) > splat<V>(limit) ? grad : V{};
  };
};

constexpr auto hardsigmoid = [](const Attributes& attributes) {
  return [slope = attributes.real("slope"), offset = attributes.real("offset")]<class V>(V x) {
    return min(splat<V>(1), max(V{}, x * splat<V>(slope) + splat<V>(offset)));
  };
};

constexpr auto hardsigmoid_grad = [](const Attributes& attributes) {
  return [slope = attributes.real("slope")]<class V>(V grad, V out) {
    return (out > 0) & (out < 1) ? grad * splat<V>(slope) : V{};
  };
};

constexpr auto hardswish_grad = []<class V>(V grad, V x) {
  return x <= -3 ? V{} : x >= 3 ? grad : grad * (x * splat<V>(1.0 / 3) + 0.5f);
};

constexpr auto elu = [](const Attributes& attributes) {
  const float alpha = attributes.real("alpha"), scale = attributes.real("scale");
  const float rate = attributes.real("input_scale");
  return [=](Vec x) { return (x > 0 ? x : expm1(x * rate) * alpha) * scale; };
};

constexpr auto elu_grad = [](const Attributes& attributes) {
  const float alpha = attributes.real("alpha"), scale = attributes.real("scale");
  const float rate = attributes.real("input_scale");
  return scaled(
      [=](Vec x) { return x > 0 ? splat(scale) : exp(x * rate) * (alpha * rate * scale); });
};

constexpr auto softplus = [](const Attributes& attributes) {
  const float beta = attributes.real("beta"), threshold = attributes.real("threshold");
  return [=, inverse = 1 / beta](Vec x) {
    const Vec steep = x * beta;
    return steep > threshold ? x : (max(Vec{}, steep) + softplus_excess(steep)) * inverse;
  };
};

constexpr auto softplus_grad = [](const Attributes& attributes) {
  const float beta = attributes.real("beta"), threshold = attributes.real("threshold");
  return scaled([=](Vec x) { return x * beta > threshold ? splat(1) : sigmoid(x * beta); });
};

// With e = exp(x) and n = e * (e + 2), tanh(softplus(x)) is n / (n + 2). From 20 on that is 1.
constexpr auto mish = [](Vec x) {
  const Vec e = exp(min(splat(20), x)), n = e * (e + 2);
  return x * (n / (n + 2));
};

constexpr auto mish_slope = [](Vec x) {
  x = min(splat(20), x);
  const Vec e = exp(x), n = e * (e + 2), inverse = 1 / (n + 2);
  return inverse * (n + 4 * x * (e * (e + 1) * inverse));
};

constexpr auto silu = [](auto x) { return x * sigmoid(x); };

constexpr auto silu_slope = []<class V>(V x) {
  const V gate = sigmoid(x);
  return gate * (1 + x * (1 - gate));
};

// Hendrycks and Gimpel's tanh approximation of it, as sigmoid(kLinear * x + kCubic * x^3).
[[gnu::always_inline]] inline Normal approximate_normal(Vec x) {
  constexpr float kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr float kCubic = 0.044715f * kLinear;
  const Vec cdf = sigmoid(x * (kLinear + kCubic * (x * x)));
  return {cdf, cdf * (1.0f - cdf) * (kLinear + 3 * kCubic * (x * x))};
}

template <Normal (&distribution)(Vec)>
void gelu_grad_with(const Call& call) {
  const auto slope = [](Vec x) {
    // The slope is 0 or 1 beyond these bounds, where the powers of x could overflow.
    x = min(splat(40), max(splat(-40), x));
    const auto [cdf, density] = distribution(x);
    return cdf + x * density;
  };
  map<2, Float32, kComputeGrain>(call, scaled(slope));
}

void gelu(const Call& call) {
  if (!call.attributes.flag("approximate")) return map<1, Float32, kComputeGrain>(call, exact_gelu);
  map<1, Float32, kComputeGrain>(call, [](Vec x) { return x * approximate_normal(x).cdf; });
}

void gelu_grad(const Call& call) {
  call.attributes.flag("approximate") ? gelu_grad_with<approximate_normal>(call)
                                      : gelu_grad_with<normal>(call);
}

const Registration kRegistrations[] = {
    {"relu", map_kernel<1, Floats>([]<class V>(V x) { return max(V{}, x); })},
    {"relu_grad", map_kernel<2, Floats>(relu_grad)},
    {"leaky_relu", parametric_kernel<1, Floats>(leaky_relu)},
    {"leaky_relu_grad", parametric_kernel<2, Floats>(leaky_relu_grad)},
    {"hardtanh", parametric_kernel<1, Floats>(hardtanh)},
    {"hardtanh_grad", parametric_kernel<2, Floats>(hardtanh_grad)},
    {"softshrink", parametric_kernel<1, Floats>(softshrink)},
    {"softshrink_grad", parametric_kernel<2, Floats>(softshrink_grad)},
    {"hardsigmoid", parametric_kernel<1, Floats>(hardsigmoid)},
    {"hardsigmoid_grad", parametric_kernel<2, Floats>(hardsigmoid_grad)},
    {"hardswish", map_kernel<1, Floats>(hardswish)},
    {"hardswish_grad", map_kernel<2, Floats>(hardswish_grad)},
    {"elu", parametric_kernel<1, Float32, kComputeGrain>(elu)},
    {"elu_grad", parametric_kernel<2, Float32, kComputeGrain>(elu_grad)},
    {"softplus", parametric_kernel<1, Float32, kComputeGrain>(softplus)},
    {"softplus_grad", parametric_kernel<2, Float32, kComputeGrain>(softplus_grad)},
    {"mish", transcendental<1, Float32>(mish)},
    {"mish_grad", transcendental<2, Float32>(scaled(mish_slope))},
    {"tanh", transcendental<1>([](auto x) { return tanh(x); })},
    {"tanh_grad", map_kernel<2, Floats>([](auto grad, auto y) { return grad * (1 - y * y); })},
    {"tanh_grad_grad",
     map_kernel<3, Floats>([](auto g, auto dy, auto y) { return g * dy * y * -2; })},
    {"sigmoid", transcendental<1>([](auto x) { return sigmoid(x); })},
    {"sigmoid_grad", map_kernel<2, Floats>([](auto grad, auto y) { return grad * y * (1 - y); })},
    {"sigmoid_grad_grad",
     map_kernel<3, Floats>([](auto g, auto dy, auto y) { return g * dy * (1 - (y + y)); })},
    {"silu", transcendental<1>(silu)},
    {"silu_grad", transcendental<2>(scaled(silu_slope))},
    {"swiglu", transcendental<2, Float32>(scaled<0>(silu))},
    {"swiglu_grad", transcendental<3, Float32>(scaled(silu_slope))},
    {"gelu", in_place(gelu, Float32::all_operands)},
    {"gelu_grad", in_place(gelu_grad, Float32::all_operands)},
};

}  // namespace
}  // namespace sampan
