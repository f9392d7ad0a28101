// Running sums of half precision. A few terms at a time add up in float32, and their totals in
// float64, so the error does not grow with the length.
#include "cpu/axis.h"
#include "cpu/copy.h"
#include "cpu/half/registers.h"

namespace sampan {
namespace {

// Each lane gets the lane `source(lane)` of `x`, or 0 if that is negative.
template <class Source>
Vec pick_lanes(Vec x, Source) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    const Vec picked =
        __builtin_shufflevector(x, x, (Source{}(kLane) < 0 ? kLane : Source{}(kLane))...);
    return Vec(IntVec(picked) & IntVec{(Source{}(kLane) < 0 ? 0 : -1)...});
  }(std::make_integer_sequence<int, kLanes>{});
}

// Each lane becomes the sum of those up to it, or from it on. In each round, one half of every
// block gets the other's total (Sklansky, 1960).
template <bool kIsReverse, int kHalf = 1>
Vec running_sum(Vec x) {
  x += pick_lanes(x, [](int lane) {
    if (bool(lane & kHalf) == kIsReverse) return -1;
    return kIsReverse ? (lane | (kHalf - 1)) + 1 : (lane & -kHalf) - 1;
  });
  if constexpr (2 * kHalf < kLanes) return running_sum<kIsReverse, 2 * kHalf>(x);
  return x;
}

template <bool kIsReverse, Half T>
[[gnu::flatten]] void sum_along_row(const T* x, T* y, int64_t length) {
  constexpr int kLast = kIsReverse ? 0 : kLanes - 1;
  double total = 0;
  const auto take_vector = [&](int64_t i, int64_t lanes) {
    const Vec sums = running_sum<kIsReverse>(load_wide(x + i, lanes));
    store_narrow(y + i, sums + static_cast<float>(total), lanes);
    total += sums[kLast];
  };
  const auto take_step = [&](int64_t i) {
    if constexpr (kSplitsSteps<T>) {
      // A lane holds a pair of neighbors, so one running sum serves both vectors.
      const auto [even, odd] = load_step(x + i);
      const Vec sums = running_sum<kIsReverse>(even + odd),
                before = splat(static_cast<float>(total));
      const Vec earlier = pick_lanes(sums, [](int lane) {
        return !kIsReverse ? lane - 1 : lane + 1 < kLanes ? lane + 1 : -1;
      });
      const Vec first = earlier + (kIsReverse ? odd : even) + before, second = sums + before;
      store_step(y + i, kIsReverse ? second : first, kIsReverse ? first : second);
      total += sums[kLast];
    } else {
      take_vector(i + kIsReverse * kLanes, kLanes), take_vector(i + !kIsReverse * kLanes, kLanes);
    }
  };
  // The whole steps come first, and then what is left at the other end.
  int64_t done = 0;
  for (; done + kHalfStep <= length; done += kHalfStep)
    take_step(kIsReverse ? length - done - kHalfStep : done);
  for (; done < length; done += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, length - done);
    take_vector(kIsReverse ? length - done - lanes : done, lanes);
  }
}

constexpr int64_t kStrip = 512, kBlockRows = 32;

template <Half T>
[[gnu::flatten]] void sum_down_strip(const T* x, T* y, int64_t rows, int64_t stride,
                                     int64_t width) {
  // The sums since the last whole block, and those before, both exact and rounded.
  float recent[kStrip], before[kStrip];
  double totals[kStrip];
  const int64_t padded = round_up(width, kLanes);
  std::fill_n(recent, padded, 0), std::fill_n(before, padded, 0), std::fill_n(totals, padded, 0);
  for (int64_t row = 1; row <= rows; ++row) {
    const int64_t first = (row - 1) * stride;
    store_parts<Ties::kToEven>(y + first, width, [&](int64_t i, auto lanes) {
      const Vec sum = load(recent + i, whole_vector(lanes)) + load_wide(x + first + i, lanes);
      store(recent + i, sum, whole_vector(lanes));
      return sum + load(before + i, whole_vector(lanes));
    });
    for (int64_t i = 0; row % kBlockRows == 0 && i < padded; ++i) {
      before[i] = static_cast<float>(totals[i] += std::exchange(recent[i], 0));
    }
  }
}

template <Half T>
void cumsum(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const AroundAxis axis(input.shape, call.attributes.integer("axis"));
  const bool reverse = call.attributes.flag("reverse");
  const T* x = input.data<T>();
  T* y = call.outputs[0].data<T>();
  const int64_t length = axis.length, inner = axis.inner;
  if (inner == 1) {
    const auto sum = reverse ? sum_along_row<true, T> : sum_along_row<false, T>;
    return parallel_for(axis.outer, kMemoryGrain / 2 / length, [=](int64_t row, int64_t end) {
      for (; row < end; ++row) sum(x + row * length, y + row * length, length);
    });
  }
  axis.for_each_strip(kStrip, [=](int64_t matrix, int64_t column, int64_t columns) {
    const int64_t first = (matrix * length + (reverse ? length - 1 : 0)) * inner + column;
    sum_down_strip(x + first, y + first, length, reverse ? -inner : inner, columns);
  });
}

template <Half T>
bool is_stored_as(const Call& call) {
  return call.inputs[0].dtype == kDTypeOf<T> && call.outputs[0].dtype == kDTypeOf<T>;
}

const Registration kRegistrations[] = {
    {"cumsum", {cumsum<Float16>, is_stored_as<Float16>}},
    {"cumsum", {cumsum<BFloat16>, is_stored_as<BFloat16>}},
};

}  // namespace
}  // namespace sampan
