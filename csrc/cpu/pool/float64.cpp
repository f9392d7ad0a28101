// Pooling in float64, a window at a time.
#include <cmath>

#include "cpu/copy.h"
#include "cpu/pool/windows.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// One window of one channel.
struct Window {
  const PoolingWindows& windows;
  const PoolingWindows::Row& row;
  int64_t column;

  // Where its channel begins in the input.
  int64_t origin() const { return row.channel * windows.input_size(); }
  double divisor() const {
    return double{windows.depth.divisors[row.z]} * windows.height.divisors[row.y] *
           windows.width.divisors[column];
  }
  // Calls `visit(position)` in the order of the channel's elements.
  [[gnu::always_inline]] void for_each_position(const auto& visit) const {
    const auto [left, right] = windows.width.windows[column];
    windows.for_each_source(row, [&, left = left, right = right](int64_t offset) {
      for (int64_t x = left; x < right; ++x) visit(offset + x);
    });
  }
};

// Calls `body(index, window)` for each pooled element. A channel belongs to one thread.
void for_each_window(const Array& input, const Array& pooled, const PoolingWindows& windows,
                     const auto& body) {
  const int64_t rows = windows.output_rows(), channels = pooled.shape.product(0, 2);
  parallel_for(channels, kMemoryGrain * channels / input.numel(), [&](int64_t begin, int64_t end) {
    int64_t index = begin * rows * windows.width.count();
    windows.for_each_row(begin * rows, end * rows, [&](const PoolingWindows::Row& row) {
      for (int64_t column = 0; column < windows.width.count(); ++column)
        body(index++, Window{windows, row, column});
    });
  });
}

// The first maximum, or else the first NaN. A branch on the values would be mispredicted.
[[gnu::always_inline]] inline int64_t find_maximum(const double* channel, const Window& window) {
  double best = -INFINITY;
  int64_t place = -1;
  bool is_plain = true;
  window.for_each_position([&](int64_t position) {
    const double value = channel[position];
    place += (position - place) & -int64_t{value > best};
    best = value > best ? value : best, is_plain &= value == value;
  });
  if (is_plain && place >= 0) [[likely]]
    return place;
  place = -1;
  window.for_each_position([&](int64_t position) {
    if (place < 0 && (is_plain || std::isnan(channel[position]))) place = position;
  });
  return place;
}

template <bool kGivesPosition>
void max_pool(const Call& call) {
  const Array x = contiguous(call.inputs[0]), &out = call.outputs[0];
  const PoolingWindows windows(x.shape, out.shape, call.attributes);
  for_each_window(x, out, windows, [&](int64_t index, const Window& window) {
    const double* const channel = x.data<double>() + window.origin();
    const int64_t place = find_maximum(channel, window);
    if constexpr (kGivesPosition) {
      out.data<int32_t>()[index] = static_cast<int32_t>(place);
    } else {
      out.data<double>()[index] = place < 0 ? -INFINITY : channel[place];
    }
  });
}

// The windows keep their divisors in float32, which holds a count exactly but not any number.
double given_divisor(const Call& call) {
  return call.attributes.is_none("divisor") ? 0 : call.attributes.real("divisor");
}

void avg_pool(const Call& call) {
  const Array x = contiguous(call.inputs[0]), &out = call.outputs[0];
  const PoolingWindows windows = averaging_windows(x.shape, out.shape, call.attributes);
  const double divisor = given_divisor(call);
  for_each_window(x, out, windows, [&](int64_t index, const Window& window) {
    const double* const channel = x.data<double>() + window.origin();
    double sum = 0;
    window.for_each_position([&](int64_t position) { sum += channel[position]; });
    out.data<double>()[index] = sum / (divisor ? divisor : window.divisor());
  });
}

void avg_pool_grad(const Call& call) {
  const Array pooled = contiguous(call.inputs[0]), &out = call.outputs[0];
  const PoolingWindows windows = averaging_windows(out.shape, pooled.shape, call.attributes);
  const double divisor = given_divisor(call);
  fill_zero(out);
  for_each_window(out, pooled, windows, [&](int64_t index, const Window& window) {
    double* const channel = out.data<double>() + window.origin();
    const double share = pooled.data<double>()[index] / (divisor ? divisor : window.divisor());
    window.for_each_position([&](int64_t position) { channel[position] += share; });
  });
}

// The limit keeps a whole channel's count exact in float32.
bool fits(const Array& x) {
  return x.dtype == DType::kFloat64 && x.rank() <= 5 && x.shape.product(2, x.rank()) <= 1 << 24;
}

bool input_fits(const Call& call) { return fits(call.inputs[0]); }

const Registration kRegistrations[] = {
    {"max_pool", {max_pool<false>, input_fits}},
    {"argmax_pool", {max_pool<true>, input_fits}},
    {"avg_pool", {avg_pool, input_fits}},
    {"avg_pool_grad", {avg_pool_grad, [](const Call& call) { return fits(call.outputs[0]); }}},
};

}  // namespace
}  // namespace sampan
