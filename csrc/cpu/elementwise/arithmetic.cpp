// Arithmetic, roots, and choosing by size.
#include <functional>

#include "cpu/copy.h"
#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

void accumulate(const Call& call) {
  const Array& total = call.inputs[0];
  if (total.is_contiguous()) return map<2>(call.inputs, total, std::plus<>{});
  const Array sum = Array::empty(total.shape);
  map<2>(call.inputs, sum, std::plus<>{});
  copy(sum, total);
}

bool has_scalar_bounds(const Call& call) {
  const auto bounds = call.inputs.last(2);
  return all_float32(call) && bounds[0].numel() == 1 && bounds[1].numel() == 1;
}

void clip(const Call& call) {
  const float low = *call.inputs[1].data(), high = *call.inputs[2].data();
  if (!(low <= high)) throw BadData{};
  map<1>(call, [=](Vec x) { return min(splat(high), max(splat(low), x)); });
}

void clip_grad(const Call& call) {
  const float low = *call.inputs[2].data(), high = *call.inputs[3].data();
  map<2>(call, [=](Vec grad, Vec x) { return (x >= low) & (x <= high) ? grad : Vec{}; });
}

void divide_by_count(const Call& call) {
  int64_t count = 1;
  for (int64_t axis : call.attributes.integers("axes")) count *= call.inputs[1].shape[axis];
  const float divisor = count - call.attributes.integer("correction");
  map<1>(call, [=](Vec x) { return x / divisor; });
}

const Registration kRegistrations[] = {
    {"add", map_kernel<2>(std::plus<>{})},
    {"subtract", map_kernel<2>(std::minus<>{})},
    {"multiply", map_kernel<2>(std::multiplies<>{})},
    {"divide", map_kernel<2>(std::divides<>{})},
    {"neg", map_kernel<1>(std::negate<>{})},
    {"scale", map_kernel<3>([](Vec x, Vec scale, Vec bias) { return x * scale + bias; })},
    {"accumulate", {accumulate, all_float32}},
    {"divide_by_count", {divide_by_count, all_float32}},
    {"square", map_kernel<1>([](Vec x) { return x * x; })},
    {"sqrt", map_kernel<1>([](Vec x) { return sqrt(x); })},
    {"rsqrt", map_kernel<1>([](Vec x) { return 1.0f / sqrt(x); })},
    {"reciprocal", map_kernel<1>([](Vec x) { return 1.0f / x; })},
    {"abs", map_kernel<1>([](Vec x) { return abs(x); })},
    {"sign",
     map_kernel<1>([](Vec x) { return abs(x) > 0.0f ? with_sign_of(x, splat(1)) : abs(x); })},
    {"maximum", map_kernel<2>([](Vec x, Vec y) { return max_or_nan(x, y); })},
    {"minimum", map_kernel<2>([](Vec x, Vec y) { return min_or_nan(x, y); })},
    {"clip", {clip, has_scalar_bounds}},
    {"clip_grad", {clip_grad, has_scalar_bounds}},
};

}  // namespace
}  // namespace sampan
