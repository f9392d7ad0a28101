// Exponentials, logarithms, powers and hyperbolic functions, with their gradients.
#include <cmath>
#include <numbers>

#include "cpu/elementwise/map.h"
#include "cpu/simd/power.h"

namespace sampan {
namespace {

using sampan::pow;

DoubleVec pow(DoubleVec x, DoubleVec y) {
  return by_lane([](double base, double exponent) { return std::pow(base, exponent); }, x, y);
}

// x ** 0 is flat even at 0, where the formula gives 0 * inf.
constexpr auto pow_grad = []<class V>(V grad, V x, V y) {
  return grad * y * pow(x, (x == 0) & (y == 0) ? V{} : y - 1);
};

constexpr auto logaddexp = []<class V>(V x, V y) {
  // Equal infinities have no difference.
  return max(x, y) + softplus_excess<V>(x == y ? V{} : x - y);
};

constexpr auto hypot = [](Vec x, Vec y) {
  const Vec length = in_float64([](auto a, auto b) { return sqrt(a * a + b * b); }, x, y);
  return (abs(x) == kInfinity) | (abs(y) == kInfinity) ? splat(kInfinity) : length;
};

// From here on, exp(-x) is nothing beside exp(x). That overflows before its half does, so it is
// taken as a square.
constexpr float kFar = 20;

constexpr auto sinh = []<class V>(V x) {
  const V size = abs(x), e = expm1<V>(size > kFar ? 0.5f * size : size);
  return with_sign_of(x, size > kFar ? 0.5f * (e + 1) * (e + 1) : 0.5f * (e + e / (e + 1)));
};

constexpr auto cosh = []<class V>(V x) {
  const V size = abs(x), e = exp<V>(size > kFar ? 0.5f * size : size);
  return size > kFar ? 0.5f * e * e : 0.5f * e + 0.5f / e;
};

// From here on, the inverse functions are log(2x), and x squared might overflow.
constexpr float kHuge = 0x1p28f;

template <class V>
V log1p_or_doubled(V x, V argument) {
  const V ln2 = splat<V>(std::numbers::ln2);
  return log1p<V>(x > kHuge ? x - 1 : argument) + (x > kHuge ? ln2 : V{});
}

constexpr auto asinh = []<class V>(V x) {
  return with_sign_of(x, log1p_or_doubled<V>(abs(x), abs(x) + x * x / (1 + sqrt(1 + x * x))));
};

constexpr auto acosh = []<class V>(V x) {
  return x < 1 ? splat<V>(kNan) : log1p_or_doubled<V>(x, (x - 1) + sqrt((x - 1) * (x + 1)));
};

constexpr auto atanh = []<class V>(V x) {
  return with_sign_of(x, 0.5f * log1p<V>(2 * abs(x) / (1 - abs(x))));
};

constexpr double kLog10Of2 = std::numbers::ln2 / std::numbers::ln10;

const Registration kRegistrations[] = {
    {"exp", transcendental<1>([](auto x) { return exp(x); })},
    {"expm1", transcendental<1>([](auto x) { return expm1(x); })},
    {"log", transcendental<1>([](auto x) { return log(x); })},
    {"log2", transcendental<1, Float32>([](Vec x) { return scaled_log2(x, 1); })},
    {"log10", transcendental<1, Float32>([](Vec x) { return scaled_log2(x, kLog10Of2); })},
    {"log1p", transcendental<1>([](auto x) { return log1p(x); })},
    {"log1p_grad", map_kernel<2, Floats>([](auto grad, auto x) { return grad / (x + 1); })},
    {"logaddexp", transcendental<2>(logaddexp)},
    {"logsumexp_grad", transcendental<3>([](auto g, auto x, auto y) { return g * exp(x - y); })},
    {"pow", transcendental<2>([](auto x, auto y) { return pow(x, y); })},
    {"pow_grad", transcendental<3>(pow_grad)},
    {"hypot", transcendental<2, Float32>(hypot)},
    {"sinh", transcendental<1>(sinh)},
    {"cosh", transcendental<1>(cosh)},
    {"asinh", transcendental<1>(asinh)},
    {"acosh", transcendental<1>(acosh)},
    {"atanh", transcendental<1>(atanh)},
};

}  // namespace
}  // namespace sampan
