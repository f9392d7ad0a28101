// Arithmetic, roots, rounding and choosing by size, with their gradients.
#include <functional>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

#if defined(__AVX2__) && !defined(__AVX512F__)
// With so few lanes, the portable forms would take longer than reading half precision.
using sampan::floor, sampan::round;
Vec floor(Vec x) { return _mm256_floor_ps(x); }
Vec round(Vec x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
#endif

void accumulate(const Call& call) {
  const Array& total = call.inputs[0];
  const Array sum = total.is_contiguous() ? total : Array::empty(total.shape, total.dtype);
  map<2, WrappingNumbers>(call.inputs, sum, std::plus<>{});
  if (sum.address != total.address) copy(sum, total);
}

bool has_scalar_bounds(const Call& call) {
  return Numbers::all_operands(call) && call.inputs[1].numel() == 1 && call.inputs[2].numel() == 1;
}

void clip(const Call& call) {
  Numbers::visit(call.outputs[0].dtype, [&]<class T> {
    const auto bound = [&](int i) {
      return *contiguous_as(call.inputs[i], kDTypeOf<T>).template data<T>();
    };
    const T low = bound(1), high = bound(2);
    if (!(low <= high)) throw BadData{};
    map<1, Types<T>>(call,
                     [=]<class V>(V x) { return min(splat<V>(high), max(splat<V>(low), x)); });
  });
}

constexpr auto clip_grad = []<class V>(V grad, V x, V low, V high) {
  return (x >= low) & (x <= high) ? grad : V{};
};

void divide_by_count(const Call& call) {
  int64_t count = 1;
  for (int64_t axis : call.attributes.integers("axes")) count *= call.inputs[1].shape[axis];
  const int64_t divisor = count - call.attributes.integer("correction");
  map<1, Floats>(call, [=]<class V>(V x) { return x / splat<V>(divisor); });
}

constexpr auto sign = []<class V>(V x) {
  return x > 0 ? splat<V>(1) : x < 0 ? splat<V>(-1) : abs(x);
};

bool rounds_to_whole(const Call& call) {
  return Floats::all_operands(call) && call.attributes.integer("decimals") == 0;
}

void round_to_whole(const Call& call) {
  map<1, Floats>(call, [](auto x) { return round(x); });
}

// A tie shares the gradient.
constexpr auto maximum_grad = []<class V>(V grad, V x, V y) {
  return x > y ? grad : x == y ? grad * 0.5f : V{};
};

const Registration kRegistrations[] = {
    {"add", map_kernel<2, WrappingNumbers>(std::plus<>{})},
    {"subtract", map_kernel<2, WrappingNumbers>(std::minus<>{})},
    {"multiply", map_kernel<2, WrappingNumbers>(std::multiplies<>{})},
    {"neg", map_kernel<1, WrappingNumbers>(std::negate<>{})},
    {"scale", map_kernel<3, WrappingNumbers>([](auto x, auto a, auto b) { return x * a + b; })},
    {"accumulate", {accumulate, Numbers::all_inputs}},
    {"divide", map_kernel<2, Floats>(std::divides<>{})},
    {"divide_grad", map_kernel<3, Floats>([](auto g, auto x, auto y) { return -g * (x / y / y); })},
    {"divide_by_count", {divide_by_count, Floats::all_operands}},
    {"square", map_kernel<1, WrappingNumbers>([](auto x) { return x * x; })},
    {"square_grad", map_kernel<2, Floats>([](auto grad, auto x) { return grad * (x + x); })},
    {"sqrt", map_kernel<1, Floats>([](auto x) { return sqrt(x); })},
    {"sqrt_grad", map_kernel<2, Floats>([](auto grad, auto out) { return grad / (out + out); })},
    {"rsqrt", map_kernel<1, Floats>([](auto x) { return 1 / sqrt(x); })},
    {"rsqrt_grad", map_kernel<2, Floats>([](auto g, auto y) { return g * y * y * y * -0.5f; })},
    {"reciprocal", map_kernel<1, Floats>([](auto x) { return 1 / x; })},
    {"reciprocal_grad", map_kernel<2, Floats>([](auto grad, auto y) { return -grad * y * y; })},
    {"abs", map_kernel<1, Numbers>([](auto x) { return abs(x); })},
    {"abs_grad", map_kernel<2, Floats>([](auto grad, auto x) { return grad * sign(x); })},
    {"sign", map_kernel<1, Numbers>(sign)},
    {"copysign", map_kernel<2, Floats>([](auto x, auto y) { return with_sign_of(y, abs(x)); })},
    {"floor", map_kernel<1, Floats>([](auto x) { return floor(x); })},
    {"ceil", map_kernel<1, Floats>([](auto x) { return round<Rounding::kUp>(x); })},
    {"trunc", map_kernel<1, Floats>([](auto x) { return round<Rounding::kTowardZero>(x); })},
    {"frac", map_kernel<1, Floats>([](auto x) { return x - round<Rounding::kTowardZero>(x); })},
    {"lerp", map_kernel<3, Floats>([](auto x, auto y, auto w) { return x + (y - x) * w; })},
    {"round", in_place(round_to_whole, rounds_to_whole)},
    {"maximum", map_kernel<2, Numbers>([](auto x, auto y) { return max_or_nan(x, y); })},
    {"minimum", map_kernel<2, Numbers>([](auto x, auto y) { return min_or_nan(x, y); })},
    {"maximum_grad", map_kernel<3, Floats>(maximum_grad)},
    {"clip", {clip, has_scalar_bounds}},
    {"clip_grad",
     in_place([](const Call& call) { map<4, Floats>(call, clip_grad); }, Floats::all_operands)},
};

}  // namespace
}  // namespace sampan
