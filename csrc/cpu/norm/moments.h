// What the normalisations share. Their gradients are all, with y the standardised x and g its
// gradient, dx = (g - mean(g) - y * mean(g * y)) / deviation.
#pragma once

#include "cpu/copy.h"
#include "cpu/groups.h"
#include "runtime/kernel.h"

namespace sampan {

// A variance taken in one pass loses about log2(1 + mean² / variance) bits to cancellation. Past
// this ratio a second pass measures around the mean.
inline constexpr float kMostCancellation = 4;

// A group's statistics. The mean is `mean + remainder`, the second being what rounding left out.
struct Moments {
  Vec mean, remainder, variance;

  // From the `sums_around` of `size` elements.
  static Moments around(Vec centre, const std::array<Vec, 2>& totals, float size) {
    const Vec offset = totals[0] / size, mean = centre + offset;
    return {mean, offset - (mean - centre), max(Vec{}, totals[1] / size - offset * offset)};
  }

  // Whether those around 0 have lost few bits.
  bool is_accurate() const {
    const IntVec is_close = (mean * mean <= kMostCancellation * variance) & (variance < INFINITY);
    return sum_lanes(is_close ? Vec{} : splat(1)) == 0;
  }

  // The ops' `moments` tensor has a row for each member, of `count` elements.
  static Moments read(const auto& group, const float* rows, int64_t count) {
    return {group.read(rows), group.read(rows + count), group.read(rows + 2 * count)};
  }
  void write(const auto& group, float* rows, int64_t count) const {
    group.write(rows, mean);
    group.write(rows + count, remainder);
    group.write(rows + 2 * count, variance);
  }
};

// Returns `sums<2>` of terms so cheap that a single chain of additions would take most of the time.
// Columns must have at most kBlockVectors rows.
std::array<Vec, 2> light_sums(const Columns& group, const auto& terms) {
  std::array<Vec, 2> totals{};
  group.each([&](int64_t i, int64_t lanes) {
    const auto [first, second] = terms(i, lanes);
    totals[0] += first, totals[1] += second;
  });
  return totals;
}

std::array<Vec, 2> light_sums(const Runs& group, const auto& terms) {
  constexpr int64_t kChains = 4, kStep = kChains * kLanes, kBlock = kBlockVectors * kStep;
  std::array<Vec, 2> totals{}, errors{};
  for (int64_t run = 0; run < group.count; ++run) {
    for (int64_t i = group.first + run * group.stride, end = i + group.length; i < end;) {
      Vec parts[2][kChains] = {};
      const auto add = [&](int chain, int64_t offset, auto lanes) {
        const auto [first, second] = terms(offset, lanes);
        parts[0][chain] += first, parts[1][chain] += second;
      };
      const int64_t stop = std::min(i + kBlock, end);
      for (; i + kStep <= stop; i += kStep) {
#pragma GCC unroll 4
        for (int chain = 0; chain < kChains; ++chain) add(chain, i + chain * kLanes, kLanes);
      }
      for_each_vector(stop - i, [&](int64_t j, auto lanes) { add(0, i + j, lanes); });
      i = stop;
      for (int k = 0; k < 2; ++k) {
        add_compensated(totals[k], errors[k],
                        (parts[k][0] + parts[k][1]) + (parts[k][2] + parts[k][3]));
      }
    }
  }
  return {splat(sum_lanes(totals[0])), splat(sum_lanes(totals[1]))};
}

template <Half T>
std::array<Vec, 2> light_sums(const RunsOf<T>& group, const auto& terms) {
  return sums<2, 4>(group, terms);
}

// The sums of the distances from `centre`, and of their squares.
template <class T>
std::array<Vec, 2> sums_around(const auto& group, const T* x, Vec centre) {
  // Half precision waits for arithmetic and not for memory, so the subtraction would show.
  if constexpr (Half<T>) {
    if (!any(centre != 0)) {
      return light_sums(group, [&](int64_t i, auto lanes) {
        group.prefetch_next_run(x + i);
        const Vec value = load_wide(x + i, lanes);
        return std::array{value, value * value};
      });
    }
  }
  return light_sums(group, [&](int64_t i, auto lanes) {
    group.prefetch_next_run(x + i);
    const Vec offset = load_wide(x + i, lanes, centre[0]) - centre;
    return std::array{offset, offset * offset};
  });
}

inline Vec sum_squares(const Runs& row, const float* x) {
  Vec total{};
  row.each_block([&](const Runs& block) {
    Vec partial{};
    block.each([&](int64_t i, auto lanes) {
      const Vec value = load_wide(x + i, lanes);
      partial += value * value;
    });
    total += partial;
  });
  return splat(sum_lanes(total));
}

template <Half T>
Vec sum_squares(const RunsOf<T>& row, const T* x) {
  return sums<1, 4>(row, [&](int64_t i, auto lanes) {
    const Vec value = load_wide(x + i, lanes);
    return value * value;
  })[0];
}

Moments measure(const auto& group, const auto* x) {
  Moments moments{};
  for (int pass = 0; pass < 2; ++pass) {
    moments = Moments::around(moments.mean, sums_around(group, x, moments.mean), group.size());
    if (moments.is_accurate()) break;
  }
  return moments;
}

// The function `(x - mean) * scale + shift`. Folding the mean into the shift would cancel digits.
struct Affine {
  Vec mean, scale, shift;

  static Affine standardizing(const Moments& moments, float epsilon) {
    return standardizing(moments, 1 / sqrt(moments.variance + epsilon));
  }
  static Affine standardizing(const Moments& moments, Vec scale) {
    return {moments.mean, scale, -moments.remainder * scale};
  }

  // This function followed by `y * weight + bias`.
  Affine then(Vec weight, Vec bias) const { return {mean, scale * weight, shift * weight + bias}; }

  Vec operator()(Vec x) const { return (x - mean) * scale + shift; }
  // Unused lanes get the mean, so that they stay finite.
  Vec operator()(const auto* x, auto lanes) const { return (*this)(load_wide(x, lanes, mean[0])); }
};

// An optional weight or bias, with `fill` in every element if it is absent.
inline Array or_filled(const Array& parameter, int64_t size, float fill) {
  if (parameter) return contiguous(parameter);
  const Array filled = Array::empty({size});
  std::fill_n(filled.data(), size, fill);
  return filled;
}

inline float epsilon_of(const Call& call) {
  return static_cast<float>(call.attributes.real("epsilon"));
}

// Each element of the first input is last read just before its result is written.
template <auto kRun, StoredOperands kStored = StoredOperands{}>
constexpr Kernel over_first(bool (*accepts)(const Call&) = float32_or_half<kStored>) {
  return {widening_the_rest<kRun, kStored>, accepts, false, nullptr,
          [](const Call&, size_t input, size_t output) { return input == 0 && output == 0; }};
}

}  // namespace sampan
