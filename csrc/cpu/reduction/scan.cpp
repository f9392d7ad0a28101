// Running sums, products and extremes along an axis. Float32 accumulates in float64.
#include <cmath>
#include <functional>

#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"

namespace sampan {
namespace {

// A scan's state takes each element with its position, and returns the result there.
template <class T, class Combine, int kIdentity>
struct Running {
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;

  T take(T x, int64_t) { return static_cast<T>(total = Combine{}(total, Wide{x})); }

  Wide total = kIdentity;
};

// The sum of the exponentials is exp(top) * (1 + excess).
struct RunningLogSum {
  float take(double x, int64_t) {
    if (x > top) {
      excess = (excess + 1) * std::exp(top - x), top = x;
    } else {
      excess += x == top ? 1 : std::exp(x - top);
    }
    return static_cast<float>(top + std::log1p(excess));
  }

  double top = -std::numeric_limits<double>::infinity(), excess = -1;
};

// The position of the extreme so far: the last of equals, and the first NaN.
template <class T, class Compare>
struct RunningExtreme {
  int64_t take(T x, int64_t position) {
    const bool wins = (position == 0) | ((best == best) & !Compare{}(x, best));
    best = wins ? x : best;
    return at = wins ? position : at;
  }

  T best{};
  int64_t at = 0;
};

// Each step waits for the one before, so several rows advance together.
template <class State, int kRows, class T, class Out>
void scan_rows(const T* x, Out* __restrict out, int64_t length, bool reverse) {
  State states[kRows];
  for (int64_t i = 0, at = reverse ? length - 1 : 0; i < length; ++i, at += reverse ? -1 : 1) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      out[row * length + at] = states[row].take(x[row * length + at], at);
    }
  }
}

template <class State, class T>
void scan(const Call& call, bool reverse = false) {
  using Out = decltype(State{}.take(T{}, 0));
  const Array input = contiguous_as(call.inputs[0], kDTypeOf<T>);
  const AroundAxis axis(input.shape, call.attributes.integer("axis"));
  const T* x = input.data<T>();
  Out* out = call.outputs[0].data<Out>();
  const int64_t length = axis.length;
  if (axis.inner == 1) {
    // Rows a multiple of 4 KiB apart would confuse loads with each other's stores, if they were
    // many.
    constexpr int kRows = 2;
    return parallel_for(axis.outer, kMemoryGrain / 2 / length, [=](int64_t row, int64_t end) {
      for (; row + kRows <= end; row += kRows) {
        scan_rows<State, kRows>(x + row * length, out + row * length, length, reverse);
      }
      for (; row < end; ++row) {
        scan_rows<State, 1>(x + row * length, out + row * length, length, reverse);
      }
    });
  }
  constexpr int64_t kStrip = 512;
  axis.for_each_strip(kStrip, [=](int64_t matrix, int64_t column, int64_t columns) {
    Scratch<State> states(columns);
    std::uninitialized_default_construct_n(states.data(), columns);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t row = reverse ? length - 1 - i : i;
      const int64_t first = (matrix * length + row) * axis.inner + column;
      for (int64_t j = 0; j < columns; ++j) out[first + j] = states[j].take(x[first + j], row);
    }
  });
}

using Summable = Types<float, double, uint64_t>;

void cumsum(const Call& call) {
  Summable::visit(call.outputs[0].dtype, [&]<class T> {
    scan<Running<T, std::plus<>, 0>, T>(call, call.attributes.flag("reverse"));
  });
}

bool can_sum(const Call& call) {
  if (is_half(call.inputs[0].dtype)) return false;
  return Numbers::first_input(call) || call.inputs[0].dtype == DType::kBool;
}

void cumprod(const Call& call) {
  Floats::visit(call.outputs[0].dtype,
                [&]<class T> { scan<Running<T, std::multiplies<>, 1>, T>(call); });
}

// An element's gradient is the product before it, times a sum over the results from it on. That sum
// follows from the next one's, so nothing is divided by a zero.
void cumprod_grad(const Call& call) {
  const Array grad = contiguous(call.inputs[0]), x = contiguous(call.inputs[1]);
  const Array out = contiguous(call.inputs[2]);
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  constexpr int64_t kStrip = 256;
  axis.for_each_strip(kStrip, [&](int64_t matrix, int64_t column, int64_t columns) {
    double later[kStrip];
    std::fill_n(later, columns, 0.0);
    for (int64_t row = axis.length - 1; row >= 0; --row) {
      const int64_t first = (matrix * axis.length + row) * axis.inner + column;
#pragma GCC unroll 1
      for (int64_t j = 0, at = first; j < columns; ++j, ++at) {
        const double total = grad.data()[at] + later[j];
        call.outputs[0].data()[at] = total * (row > 0 ? out.data()[at - axis.inner] : 1);
        later[j] = total * x.data()[at];
      }
    }
  });
}

void running_extreme(const Call& call) {
  call.attributes.flag("largest") ? scan<RunningExtreme<float, std::less<>>, float>(call)
                                  : scan<RunningExtreme<float, std::greater<>>, float>(call);
}

bool can_multiply(const Call& call) {
  return Floats::first_input(call) && !is_half(call.inputs[0].dtype);
}

const Registration kRegistrations[] = {
    {"cumsum", {cumsum, can_sum}},
    {"cumprod", {cumprod, can_multiply}},
    {"cumprod_grad", {cumprod_grad, all_float32}},
    {"logcumsumexp", {[](const Call& call) { scan<RunningLogSum, float>(call); }, all_float32}},
    {"cumulative_index", {running_extreme, Float32::first_input}},
};

}  // namespace
}  // namespace sampan
