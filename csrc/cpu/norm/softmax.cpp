// Softmax and its logarithm.
#include "cpu/axis.h"
#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "cpu/norm/log_sum_exp.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// Calls `body(line, a, b, out)` for each line along the axis, with the first and the last input.
template <class Body>
void map_lines(const Call& call, const Body& body) {
  const Array first = contiguous(call.inputs[0]);
  const Array last = call.inputs.size() > 1 ? contiguous(call.inputs[1]) : first;
  const float *a = first.data(), *b = last.data();
  float* out = call.outputs[0].data();
  const int64_t axis = call.attributes.integer("axis");
  if (first.shape.product(axis + 1, first.rank()) == 1) {
    const int64_t length = first.rank() ? first.shape[axis] : 1;
    return for_each_row(first.numel() / length, length,
                        [=](const Runs& row) { body(row, a, b, out); });
  }
  // The planes of an image are often a multiple of 4 KiB apart, and then all compete for one set
  // of the cache. So a strip of columns is copied together first.
  const AroundAxis around(first.shape, axis);
  const int64_t rows = around.length, strip = std::min(around.inner, rows > 64 ? int64_t{32} : 128);
  const int64_t stride = round_up(strip, kLanes) + kLanes;
  around.for_each_strip(strip, [&](int64_t matrix, int64_t column, int64_t columns) {
    const Scratch packed(2 * rows * stride);
    float *own = packed.data(), *other = own + rows * stride;
    const int64_t start = matrix * rows * around.inner + column;
    const auto move = [=](const float* from, int64_t from_stride, float* to, int64_t to_stride) {
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(to + row * to_stride, from + row * from_stride, columns * sizeof(float));
      }
    };
    move(a + start, around.inner, own, stride);
    if (call.inputs.size() > 1) move(b + start, around.inner, other, stride);
    const auto make = [=](int64_t i) {
      return Columns{0, i * kLanes, std::min<int64_t>(kLanes, columns - i * kLanes), rows, stride};
    };
    detail::run_groups(0, ceil_div(columns, kLanes), make,
                       [=](const Columns& line) { body(line, own, other, own); });
    move(own, stride, out + start, around.inner);
  });
}

void softmax(const Call& call) {
  map_lines(call, [](const auto& line, const float* x, const float*, float* y) {
    const Vec peak = largest(line, x);
    const Vec total = sum(line, [&](int64_t i, auto lanes) {
      __builtin_prefetch(x + i + line.spacing());
      const Vec power = floored_exp(load(x + i, lanes, -INFINITY), peak);
      store(y + i, power, lanes);
      return power;
    });
    const Vec scale = 1 / total;
    line.each([&](int64_t i, auto lanes) { store(y + i, load(y + i, lanes) * scale, lanes); });
  });
}

void log_softmax(const Call& call) {
  map_lines(call, [](const auto& line, const float* x, const float*, float* y) {
    const Vec peak = largest(line, x), rest = log_total(line, x, peak);
    line.each(
        [&](int64_t i, auto lanes) { store(y + i, shifted(x + i, lanes, peak) - rest, lanes); });
  });
}

template <bool kIsLog>
void softmax_grad(const Call& call) {
  map_lines(call, [](const auto& line, const float* dy, const float* y, float* dx) {
    const Vec total = sum(line, [&](int64_t i, auto lanes) {
      return kIsLog ? load(dy + i, lanes) : load(dy + i, lanes) * load(y + i, lanes);
    });
    line.each([&](int64_t i, auto lanes) {
      const Vec g = load(dy + i, lanes), value = load(y + i, lanes);
      store(dx + i, kIsLog ? g - exp_nonpositive(value) * total : value * (g - total), lanes);
    });
  });
}

const Registration kRegistrations[] = {
    {"softmax", in_place(softmax, all_float32)},
    {"softmax_grad", in_place(softmax_grad<false>, all_float32)},
    {"log_softmax", in_place(log_softmax, all_float32)},
    {"log_softmax_grad", in_place(softmax_grad<true>, all_float32)},
};

}  // namespace
}  // namespace sampan
