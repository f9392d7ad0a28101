// Softmax and its logarithm.
#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/norm/log_sum_exp.h"
#include "cpu/thread_buffer.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// Rows that lie `stride` elements apart.
struct Strip {
  Strip(void* data, DType dtype, int64_t start, int64_t stride)
      : first(static_cast<char*>(data) + start * item_size(dtype)),
        dtype(dtype),
        step(stride * item_size(dtype)) {}

  // One of the two holds float32.
  void copy_to(const Strip& target, int64_t rows, int64_t columns) const {
    const Conversion convert =
        dtype == target.dtype ? nullptr : find_conversion(dtype, target.dtype);
    for (int64_t row = 0; row < rows; ++row) {
      char *from = first + row * step, *to = target.first + row * target.step;
      convert ? convert(from, to, columns) : void(std::memcpy(to, from, columns * sizeof(float)));
    }
  }

  char* first;
  DType dtype;
  int64_t step;
};

// Calls `body(line, a, b, out)` for each line along the axis, with the first and the last input.
template <class Body>
void map_lines(const Call& call, const Body& body) {
  const Array first = contiguous(call.inputs[0]);
  const Array last = call.inputs.size() > 1 ? contiguous(call.inputs[1]) : first;
  const int64_t axis = call.attributes.integer("axis");
  if (first.shape.product(axis + 1, first.rank()) == 1) {
    const int64_t length = first.rank() ? first.shape[axis] : 1;
    return visit_storage(first.dtype, [&]<class T> {
      const T *a = first.data<T>(), *b = last.data<T>();
      T* out = call.outputs[0].data<T>();
      for_each_row<T>(first.numel() / length, length,
                      [=](const auto& row) { body(row, a, b, out); });
    });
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
    const auto in = [&](const Array& x) { return Strip(x.address, x.dtype, start, around.inner); };
    const auto at = [&](float* buffer) { return Strip(buffer, DType::kFloat32, 0, stride); };
    in(first).copy_to(at(own), rows, columns);
    if (call.inputs.size() > 1) in(last).copy_to(at(other), rows, columns);
    const auto make = [=](int64_t i) {
      return Columns{0, i * kLanes, std::min<int64_t>(kLanes, columns - i * kLanes), rows, stride};
    };
    detail::run_groups(0, ceil_div(columns, kLanes), make,
                       [=](const Columns& line) { body(line, own, other, own); });
    at(own).copy_to(in(call.outputs[0]), rows, columns);
  });
}

void softmax(const Call& call) {
  map_lines(call, []<class T>(const auto& line, const T* x, const T*, T* y) {
    // Until they are scaled, the powers must not be rounded.
    const int64_t origin = Half<T> ? line.first : 0;
    float* const powers = Half<T> ? thread_buffer(line.spacing()) : reinterpret_cast<float*>(y);
    const Vec peak = largest(line, x);
    const Vec total = sum(line, [&](int64_t i, auto lanes) {
      __builtin_prefetch(x + i + line.spacing());
      const Vec power = floored_exp_for<T>(load_wide(x + i, lanes, -INFINITY), peak);
      store(powers + (i - origin), power, lanes);
      return power;
    });
    const Vec scale = 1 / total;
    line.fill(y, [&](int64_t i, auto lanes) { return load(powers + (i - origin), lanes) * scale; });
  });
}

void log_softmax(const Call& call) {
  map_lines(call, []<class T>(const auto& line, const T* x, const T*, T* y) {
    const Vec peak = largest(line, x), rest = log_total(line, x, peak);
    line.fill(y, [&](int64_t i, auto lanes) { return shifted(x + i, lanes, peak) - rest; });
  });
}

template <bool kIsLog>
void softmax_grad(const Call& call) {
  map_lines(call, []<class T>(const auto& line, const T* dy, const T* y, T* dx) {
    const Vec total = sum(line, [&](int64_t i, auto lanes) {
      const Vec g = load_wide(dy + i, lanes);
      return kIsLog ? g : g * load_wide(y + i, lanes);
    });
    line.fill(dx, [&](int64_t i, auto lanes) {
      const Vec g = load_wide(dy + i, lanes), value = load_wide(y + i, lanes);
      return kIsLog ? g - exp_nonpositive_for<T>(value) * total : value * (g - total);
    });
  });
}

const Registration kRegistrations[] = {
    {"softmax", in_place(softmax, float32_or_half<>)},
    {"softmax_grad", in_place(softmax_grad<false>, float32_or_half<kGradientOperands>)},
    {"log_softmax", in_place(log_softmax, float32_or_half<>)},
    {"log_softmax_grad", in_place(softmax_grad<true>, float32_or_half<kGradientOperands>)},
};

}  // namespace
}  // namespace sampan
