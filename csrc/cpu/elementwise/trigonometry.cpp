// Circular functions and their inverses, with their gradients.
#include "cpu/simd/trigonometry.h"

#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

template <class V>
V other_leg(V x) {
  return sqrt((1 - x) * (1 + x));
}

constexpr auto atan2_grad = []<class V>(V grad, V x, V y) {
  const V squared_radius = x * x + y * y;
  return grad / (squared_radius == 0 ? splat<V>(1) : squared_radius) * y;
};

const Registration kRegistrations[] = {
    {"sin", transcendental<1>([](auto x) { return sin(x); })},
    {"sin_grad", transcendental<2>(scaled([](auto x) { return cos(x); }))},
    {"cos", transcendental<1>([](auto x) { return cos(x); })},
    {"cos_grad", transcendental<2>(scaled([](auto x) { return -sin(x); }))},
    {"tan", transcendental<1>([](auto x) { return tan(x); })},
    {"tan_grad", map_kernel<2>([](Vec grad, Vec out) { return grad * (out * out + 1); })},
    {"asin", transcendental<1>([](auto x) { return atan2(x, other_leg(x)); })},
    {"asin_grad", transcendental<2, Float32>([](Vec grad, Vec x) { return grad / other_leg(x); })},
    {"acos", transcendental<1>([](auto x) { return atan2(other_leg(x), x); })},
    {"atan", transcendental<1>([]<class V>(V x) { return atan2(x, splat<V>(1)); })},
    {"atan_grad", map_kernel<2>([](Vec grad, Vec x) { return grad / (x * x + 1); })},
    {"atan2", transcendental<2>([](auto y, auto x) { return atan2(y, x); })},
    {"atan2_grad", map_kernel<3>(atan2_grad)},
};

}  // namespace
}  // namespace sampan
