// Running sums, products and extremes along an axis. Float32 accumulates in float64.
#include <cmath>
#include <functional>

#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/half/registers.h"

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
template <class T>
void cumprod_grad_of(const Call& call) {
  const Array inputs[] = {contiguous(call.inputs[0]), contiguous(call.inputs[1]),
                          contiguous(call.inputs[2])};
  const T *const grad = inputs[0].data<T>(), *const x = inputs[1].data<T>(),
                 *const out = inputs[2].data<T>();
  T* const dx = call.outputs[0].data<T>();
  const AroundAxis axis(inputs[0].shape, call.attributes.integer("axis"));
  const int64_t length = axis.length, inner = axis.inner;
  constexpr int64_t kStrip = 256;
  if (inner == 1) {
    return parallel_for(axis.outer, kMemoryGrain / 4 / length, [=](int64_t row, int64_t end) {
      float results[kStrip];
      for (int64_t first = row * length; row < end; ++row, first += length) {
        double later = 0;
        for (int64_t stop = first + length, start; stop > first; stop = start) {
          start = std::max(stop - kStrip, first);
          for (int64_t at = stop - 1; at >= start; --at) {
            const double total = load_one(grad + at) + later;
            results[at - start] = at > first ? total * load_one(out + at - 1) : total;
            later = total * load_one(x + at);
          }
          store_each(dx + start, stop - start,
                     [&](int64_t i, auto lanes) { return load(results + i, lanes); });
        }
      }
    });
  }
  axis.for_each_strip(kStrip, [=](int64_t matrix, int64_t column, int64_t columns) {
    DoubleVec later[kStrip / kLanes][2] = {};
    for (int64_t row = length - 1; row >= 0; --row) {
      const int64_t first = (matrix * length + row) * inner + column;
      for (int64_t j = 0, at = first; j < columns; j += kLanes, at += kLanes) {
        const int64_t lanes = std::min<int64_t>(kLanes, columns - j);
        const auto wide = [=](const T* source) { return to_float64(load_wide(source, lanes)); };
        const auto given = wide(grad + at), factors = wide(x + at);
        const auto before = row > 0 ? wide(out + at - inner) : to_float64(splat(1));
        auto& [low, high] = later[j / kLanes];
        low += given[0], high += given[1];
        store_narrow(dx + at, to_float32(low * before[0], high * before[1]), lanes);
        low *= factors[0], high *= factors[1];
      }
    }
  });
}

void cumprod_grad(const Call& call) {
  visit_storage(call.outputs[0].dtype, [&]<class T> { cumprod_grad_of<T>(call); });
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
    {"cumprod_grad", {cumprod_grad, float32_or_half<StoredOperands{0b111}>}},
    {"logcumsumexp", {[](const Call& call) { scan<RunningLogSum, float>(call); }, all_float32}},
    {"cumulative_index", {running_extreme, Float32::first_input}},
};

}  // namespace
}  // namespace sampan
