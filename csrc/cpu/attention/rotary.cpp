// Rotary position embeddings.
#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "cpu/simd/simd.h"
#include "cpu/strided_loop.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

struct Row {
  const float *x, *sin, *cos;
  float* y;
};

// In the transposed map, an element meets its partner's sine, with the opposite sign.
void rotate_halves(const Row row, int64_t size, bool is_transposed) {
  const auto [x, sin, cos, y] = row;
  const int64_t half = size / 2;
  for_each_vector(half, [=](int64_t i, auto lanes) {
    const auto at = [=](const float* values, int64_t start) {
      return load(values + start + i, lanes);
    };
    const Vec a = at(x, 0), b = at(x, half), first = at(sin, 0), second = at(sin, half);
    store(y + i, a * at(cos, 0) + b * (is_transposed ? second : -first), lanes);
    store(y + half + i, b * at(cos, half) + a * (is_transposed ? -first : second), lanes);
  });
}

void rotate_neighbors(const Row row, int64_t size, bool is_transposed) {
  const auto [x, sin, cos, y] = row;
  const Vec signs = (lane_indices() & 1) == 1 ? splat(1) : splat(-1);
  for_each_vector(size, [=](int64_t i, auto lanes) {
    const Vec values = load(x + i, lanes), sines = load(sin + i, lanes) * signs;
    const Vec turned = swap_lanes<1>(values) * (is_transposed ? swap_lanes<1>(sines) : sines);
    store(y + i, values * load(cos + i, lanes) + turned, lanes);
  });
}

void rotary(const Call& call) {
  const Array& out = call.outputs[0];
  const auto operand = [&](int index) {
    const Array& x = call.inputs[index];
    return (x.strides.back() == 1 ? x : clone(x)).broadcast_to(out.shape);
  };
  const Array x = operand(0), sin = operand(1), cos = operand(2);
  const auto rotate = call.attributes.flag("interleaved") ? rotate_neighbors : rotate_halves;
  const bool is_transposed = call.attributes.flag("transposed");
  const int64_t size = out.shape.back();
  Dims rows = out.shape;
  rows[out.rank() - 1] = 1;
  const StridedLoop<4> loop(rows, {x.strides, sin.strides, cos.strides, out.strides});
  loop.run_parallel(kMemoryGrain / size, [&](const auto& starts, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const auto at = [&](const Array& array, int k) {
        return array.data() + starts[k] + i * loop.strides(0)[k];
      };
      rotate({at(x, 0), at(sin, 1), at(cos, 2), at(out, 3)}, size, is_transposed);
    }
  });
}

const Registration kRegistration{"rotary", {rotary, all_float32}};

}  // namespace
}  // namespace sampan
