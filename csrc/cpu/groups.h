// The sets of elements over which softmax and the normalisations take statistics.
//
// A kernel is written once for both layouts below. It holds a statistic in a Vec, with each lane's
// own group's value, and reaches elements by their offset in a contiguous array.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/half/registers.h"
#include "runtime/dims.h"
#include "runtime/parallel.h"

namespace sampan {

// Reductions start afresh after this many vectors. That bounds the rounding error of a sum, and
// lets the processor overlap one block's chain of additions with the next's.
inline constexpr int64_t kBlockVectors = 16;

// One group, made of `count` runs of `length` adjacent elements. It goes through them as
// `for_each_part` does for T.
template <class T>
struct RunsOf {
  // Half precision has several chains of additions in a block.
  static constexpr int64_t kBlock = (Half<T> ? 4 : 1) * kBlockVectors * kLanes;

  int64_t index, first, length, count = 1, stride = 0;

  static RunsOf row(int64_t index, int64_t length) { return {index, index * length, length}; }

  float size() const { return static_cast<float>(count * length); }
  // How far on the next group's elements are.
  int64_t spacing() const { return length; }
  // The processor's own prefetcher starts afresh in each run, and a run is often over by then.
  void prefetch_next_run(const auto* element) const { __builtin_prefetch(element + stride, 0, 2); }

  // Calls `body(offset, lanes)` for each vector.
  template <class Body>
  void each(const Body& body) const {
    for (int64_t run = 0; run < count; ++run) {
      const int64_t start = first + run * stride;
      for_each_part<T>(length, [&](int64_t i, auto lanes) { body(start + i, lanes); });
    }
  }

  // Stores `value(offset, lanes)` for each vector.
  template <Ties kTies = Ties::kAway>
  void fill(T* y, const auto& value) const {
    for (int64_t run = 0; run < count; ++run) {
      const int64_t start = first + run * stride;
      store_parts<kTies>(y + start, length,
                         [&](int64_t i, auto lanes) { return value(start + i, lanes); });
    }
  }

  // Calls `body(block)` for each block, which is a group of the same type.
  template <class Body>
  void each_block(const Body& body) const {
    for (int64_t run = 0; run < count; ++run) {
      for (int64_t i = 0; i < length; i += kBlock) {
        body(RunsOf{index, first + run * stride + i, std::min(kBlock, length - i)});
      }
    }
  }

  // Combines the lanes that belong to one group.
  template <class Combine>
  Vec fold(Vec x, const Combine& combine) const {
    return splat(reduce_lanes(x, combine));
  }

  // Access to an array that has an element for each group.
  Vec read(const float* values) const { return splat(values[index]); }
  void write(float* values, Vec x) const { values[index] = x[0]; }
};

using Runs = RunsOf<float>;

// A group to each of `lanes` lanes: adjacent columns of a matrix with `count` rows.
struct Columns {
  int64_t index, first, lanes, count, stride;

  float size() const { return static_cast<float>(count); }
  int64_t spacing() const { return kLanes; }
  void prefetch_next_run(const void*) const {}

  template <class Body>
  void each(const Body& body) const {
    for (int64_t row = 0; row < count; ++row) body(first + row * stride, lanes);
  }

  template <Ties = Ties::kAway>
  void fill(auto* y, const auto& value) const {
    each([&](int64_t i, int64_t width) { store_narrow(y + i, value(i, width), width); });
  }

  template <class Body>
  void each_block(const Body& body) const {
    for (int64_t row = 0; row < count; row += kBlockVectors) {
      const int64_t rows = std::min(kBlockVectors, count - row);
      body(Columns{index, first + row * stride, lanes, rows, stride});
    }
  }

  template <class Combine>
  Vec fold(Vec x, const Combine&) const {
    return x;
  }

  Vec read(const float* values) const { return load(values + index, lanes); }
  void write(float* values, Vec x) const { store(values + index, x, lanes); }
};

// The group, for elements of the type T.
template <class T>
RunsOf<T> stored_as(const Runs& runs) {
  return {runs.index, runs.first, runs.length, runs.count, runs.stride};
}

template <class T>
Columns stored_as(const Columns& columns) {
  return columns;
}

// A step of Kahan's compensated sum.
inline void add_compensated(Vec& total, Vec& error, Vec term) {
  const Vec addend = term - error, sum = total + addend;
  error = sum - sum == 0 ? (sum - total) - addend : Vec{};  // An infinite sum has no error.
  total = sum;
}

// Sums each of the N vectors that `terms(offset, lanes)` returns. Unused lanes must hold zeros.
template <size_t N, class Group, class Terms>
std::array<Vec, N> sums(const Group& group, const Terms& terms) {
  std::array<Vec, N> totals{}, errors{};
  group.each_block([&](const Group& block) {
    std::array<Vec, N> partial{};
    block.each([&](int64_t offset, auto lanes) {
      const std::array<Vec, N> values{terms(offset, lanes)};
      for (size_t i = 0; i < N; ++i) partial[i] += values[i];
    });
    for (size_t i = 0; i < N; ++i) add_compensated(totals[i], errors[i], partial[i]);
  });
  for (Vec& total : totals) total = group.fold(total, [](Vec a, Vec b) { return a + b; });
  return totals;
}

// Half precision arrives too quickly for one chain of additions.
template <size_t N, int kChains = 2, Half T>
std::array<Vec, N> sums(const RunsOf<T>& group, const auto& terms) {
  std::array<Vec, N> totals{}, errors{};
  group.each_block([&](const RunsOf<T>& block) {
    Vec parts[N][kChains] = {};
    const auto add = [&](int chain, int64_t offset, auto lanes) {
      const std::array<Vec, N> values{terms(offset, lanes)};
      for (size_t k = 0; k < N; ++k) parts[k][chain] += values[k];
    };
    int64_t i = block.first;
    const int64_t end = i + block.length;
    for (; i + kChains * kLanes <= end; i += kChains * kLanes) {
#pragma GCC unroll 2
      for (int chain = 0; chain < kChains; chain += 2) {
        add(chain, i + chain * kLanes, Part<0>{}), add(chain + 1, i + chain * kLanes, Part<1>{});
      }
    }
    if (kChains > 2 && i + kHalfStep <= end) {
      add(0, i, Part<0>{}), add(1, i, Part<1>{});
      i += kHalfStep;
    }
#pragma GCC unroll 1
    for (; i < end; i += kLanes) add(0, i, std::min<int64_t>(kLanes, end - i));
    for (size_t k = 0; k < N; ++k) {
      Vec part = parts[k][0] + parts[k][1];
      if constexpr (kChains > 2) part += parts[k][2] + parts[k][3];
      add_compensated(totals[k], errors[k], part);
    }
  });
  for (Vec& total : totals) total = splat(sum_lanes(total));
  return totals;
}

template <class Group, class Term>
Vec sum(const Group& group, const Term& term) {
  return sums<1>(group, term)[0];
}

// The largest element that is not NaN.
template <class Group>
Vec largest(const Group& group, const auto* x) {
  Vec result = splat(-INFINITY);
  group.each_block([&](const Group& block) {
    Vec partial = splat(-INFINITY);
    block.each(
        [&](int64_t i, auto lanes) { partial = max(load_wide(x + i, lanes, -INFINITY), partial); });
    result = max(partial, result);
  });
  return group.fold(result, [](Vec a, Vec b) { return max(a, b); });
}

// The same, but it may be NaN if there is one. As integers, the positive numbers are in order, and
// the negative ones in reverse.
template <Half T>
Vec largest(const RunsOf<T>& group, const T* x) {
  if (group.length < kHalfStep) {
    return largest(Runs{group.index, group.first, group.length, group.count, group.stride}, x);
  }
  using Shorts = Vector<int16_t>;
  Shorts most = splat<Shorts>(INT16_MIN), least = splat<Shorts>(INT16_MAX);
  const auto take = [&](const T* step) {
    Shorts bits;
    std::memcpy(&bits, step, sizeof bits);
    most = max(most, bits), least = min(least, bits);
  };
  for (int64_t run = 0; run < group.count; ++run) {
    const T* const first = x + group.first + run * group.stride;
    for (int64_t i = 0; i + kHalfStep < group.length; i += kHalfStep) take(first + i);
    take(first + group.length - kHalfStep);
  }
  const Shorts best = most < 0 ? least : most;
  T step[kHalfStep];
  std::memcpy(step, &best, sizeof step);
  const auto [a, b] = load_step(step);
  return group.fold(max(a, b), [](Vec a, Vec b) { return max(a, b); });
}

namespace detail {

// Flattened, so that the lambdas above become plain loops with their sums in registers.
template <class Make, class Body>
[[gnu::flatten]] void run_groups(int64_t begin, int64_t end, const Make make, const Body body) {
  for (int64_t i = begin; i < end; ++i) body(make(i));
}

}  // namespace detail

// The functions below call `body(group)` in parallel. It should capture by value, or the compiler
// must reload every pointer after each store.

// The groups `make(i)` for i in [0, count), of about `size` elements each.
template <class Make, class Body>
void for_each_group(int64_t count, int64_t size, const Make& make, const Body& body) {
  parallel_for(count, ceil_div(kMemoryGrain / 2, size),
               [&](int64_t begin, int64_t end) { detail::run_groups(begin, end, make, body); });
}

// The rows of a matrix.
template <class T = float, class Body>
void for_each_row(int64_t rows, int64_t length, const Body& body) {
  for_each_group(rows, length, [=](int64_t i) { return RunsOf<T>::row(i, length); }, body);
}

// The columns of each of several matrices.
template <class Body>
void for_each_column(int64_t matrices, int64_t rows, int64_t columns, const Body& body) {
  const int64_t vectors = ceil_div(columns, kLanes);
  const auto make = [=](int64_t i) {
    const int64_t matrix = i / vectors, column = i % vectors * kLanes;
    return Columns{matrix * columns + column, matrix * rows * columns + column,
                   std::min<int64_t>(kLanes, columns - column), rows, columns};
  };
  for_each_group(matrices * vectors, rows * kLanes, make, body);
}

// The elements that share their position along `axis`.
template <class Body>
void for_each_channel(const Dims& shape, int64_t axis, const Body& body) {
  const int64_t outer = shape.product(0, axis), inner = shape.product(axis + 1, shape.size());
  const int64_t channels = shape[axis];
  if (inner == 1) return for_each_column(1, outer, channels, body);
  const auto make = [=](int64_t i) { return Runs{i, i * inner, inner, outer, channels * inner}; };
  for_each_group(channels, outer * inner, make, body);
}

}  // namespace sampan
