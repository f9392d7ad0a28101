// Rotary position embeddings.
#include "cpu/copy.h"
#include "cpu/half/registers.h"
#include "cpu/strided_loop.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// In the transposed map, an element meets its partner's sine, with the opposite sign.
template <class T>
[[gnu::flatten]] void rotate_halves(const T* x, const float* sin, const float* cos, T* y,
                                    int64_t size, bool is_transposed) {
  const int64_t half = size / 2;
  const int64_t low = is_transposed ? half : 0, high = half - low;
  const auto rotate = [=](int64_t i, auto lanes) {
    const Vec first = load_wide(x + low + i, lanes), second = load_wide(x + high + i, lanes);
    return std::array{first * load(cos + low + i, lanes) - second * load(sin + i, lanes),
                      second * load(cos + high + i, lanes) + first * load(sin + half + i, lanes)};
  };
  int64_t done = 0;
  if constexpr (Half<T>) {
    for (; done + kHalfStep <= half; done += kHalfStep) {
      const auto a = rotate(done, Part<0>{}), b = rotate(done, Part<1>{});
      store_step(y + low + done, a[0], b[0]), store_step(y + high + done, a[1], b[1]);
    }
  }
  for_each_vector(half - done, [=](int64_t i, auto lanes) {
    const auto [first, second] = rotate(done + i, lanes);
    store_narrow(y + low + done + i, first, lanes);
    store_narrow(y + high + done + i, second, lanes);
  });
}

template <class T>
[[gnu::flatten]] void rotate_neighbors(const T* x, const float* sin, const float* cos, T* y,
                                       int64_t size, bool is_transposed) {
  const Vec signs = (lane_indices() & 1) == 1 ? splat(1) : splat(-1);
  int64_t done = 0;
  // A step of bfloat16 falls into the pairs' first and second members.
  if constexpr (kSplitsSteps<T>) {
    for (; done + kHalfStep <= size; done += kHalfStep) {
      const auto [first, second] = load_step(x + done);
      const Vec sines[] = {-load(sin + done), load(sin + done + kLanes)};
      store_step(
          y + done, first * load(cos + done) + second * (is_transposed ? sines[1] : sines[0]),
          second * load(cos + done + kLanes) + first * (is_transposed ? sines[0] : sines[1]));
    }
    x += done, sin += done, cos += done, y += done;
  }
  store_each(y, size - done, [=](int64_t i, auto lanes) {
    const Vec values = load_wide(x + i, lanes), sines = load(sin + i, lanes) * signs;
    const Vec turned = swap_lanes<1>(values) * (is_transposed ? swap_lanes<1>(sines) : sines);
    return values * load(cos + i, lanes) + turned;
  });
}

template <class T>
void rotate_rows(const Call& call) {
  const Array& out = call.outputs[0];
  const bool is_interleaved = call.attributes.flag("interleaved");
  const int64_t size = out.shape.back();
  const auto operand = [&](int index) {
    const Array& x = call.inputs[index];
    if (kSplitsSteps<T> && index > 0) {
      return to_step_order<T>(contiguous(x), is_interleaved ? size : size / 2)
          .broadcast_to(out.shape);
    }
    return (x.strides.back() == 1 ? x : clone(x)).broadcast_to(out.shape);
  };
  const Array x = operand(0), sin = operand(1), cos = operand(2);
  const auto rotate = is_interleaved ? rotate_neighbors<T> : rotate_halves<T>;
  const bool is_transposed = call.attributes.flag("transposed");
  Dims rows = out.shape;
  rows[out.rank() - 1] = 1;
  const StridedLoop<4> loop(rows, {x.strides, sin.strides, cos.strides, out.strides});
  loop.run_parallel(kMemoryGrain / size, [&](const auto& starts, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const auto at = [&](int k) { return starts[k] + i * loop.strides(0)[k]; };
      rotate(x.data<T>() + at(0), sin.data() + at(1), cos.data() + at(2), out.data<T>() + at(3),
             size, is_transposed);
    }
  });
}

void rotary(const Call& call) {
  visit_storage(call.inputs[0].dtype, [&]<class T> { rotate_rows<T>(call); });
}

const Registration kRegistration{"rotary", {widening_the_rest<rotary>, float32_or_half<>}};

}  // namespace
}  // namespace sampan
