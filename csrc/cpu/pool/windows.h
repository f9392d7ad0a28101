// Where a pooling op's windows lie. Fewer than three spatial axes get leading ones of size 1.
#pragma once

#include <algorithm>
#include <vector>

#include "runtime/kernel.h"

namespace sampan {

// The windows along one axis.
struct PoolingAxis {
  struct Window {
    int64_t begin, end;  // Within the input.
  };

  int64_t size = 1;
  std::vector<Window> windows = {{0, 1}};
  // An average divides by the product of its window's divisors on the three axes.
  std::vector<float> divisors = {1};
  // Zero if the windows are not evenly spaced.
  int64_t stride = 0;
  int64_t span = 0, padding_before = 0;

  int64_t count() const { return std::ssize(windows); }
  bool is_whole() const { return count() == 1 && windows[0].end - windows[0].begin == size; }

  // Whether windows are so short and close that a vector does best to hold several.
  bool is_dense() const {
    constexpr int64_t kLongest = 32;
    return stride > 0 && count() >= stride && count() > 1 &&
           std::max({span, stride, padding_before}) <= kLongest;
  }
};

class PoolingWindows {
 public:
  PoolingWindows(const Dims& input, const Dims& output, const Attributes& attributes,
                 bool exclusive = true) {
    const int rank = input.size() - 2;
    PoolingAxis* const axes[] = {&depth, &height, &width};
    for (int i = 0; i < rank; ++i) {
      PoolingAxis& axis = *axes[3 - rank + i];
      axis.size = input[2 + i];
      axis.windows.resize(output[2 + i]);
      axis.divisors.resize(output[2 + i]);
      attributes.flag("adaptive") ? adapt(axis) : slide(axis, i, attributes, exclusive);
    }
    if (is_global()) merge_axes();
  }

  bool is_global() const { return depth.is_whole() && height.is_whole() && width.is_whole(); }
  int64_t input_size() const { return depth.size * height.size * width.size; }
  int64_t output_rows() const { return depth.count() * height.count(); }

  // A row of one channel's windows, which share their depth and height.
  struct Row {
    int64_t channel, z, y;
  };

  // Calls `visit(row)` for the output's rows numbered [begin, end).
  void for_each_row(int64_t begin, int64_t end, const auto& visit) const {
    Row row{begin / output_rows(), begin % output_rows() / height.count(), begin % height.count()};
    for (; begin < end; ++begin) {
      visit(row);
      if (++row.y < height.count()) continue;
      row.y = 0;
      if (++row.z < depth.count()) continue;
      row.z = 0;
      ++row.channel;
    }
  }

  // Calls `visit(offset)` with where in the channel each input row under `row` begins.
  [[gnu::always_inline]] void for_each_source(const Row& row, const auto& visit) const {
    const auto [front, back] = depth.windows[row.z];
    const auto [top, bottom] = height.windows[row.y];
    for (int64_t z = front; z < back; ++z) {
      for (int64_t y = top; y < bottom; ++y) visit((z * height.size + y) * width.size);
    }
  }

  float divisor(const Row& row) const { return depth.divisors[row.z] * height.divisors[row.y]; }

  void override_divisor(float divisor) {
    std::ranges::fill(depth.divisors, divisor);
    std::ranges::fill(height.divisors, 1);
    std::ranges::fill(width.divisors, 1);
  }

  PoolingAxis depth, height, width;

 private:
  static void adapt(PoolingAxis& axis) {
    const int64_t count = axis.count();
    if (axis.size % count == 0) axis.stride = axis.span = axis.size / count;
    for (int64_t i = 0; i < count; ++i) {
      axis.windows[i] = {i * axis.size / count, ceil_div((i + 1) * axis.size, count)};
      axis.divisors[i] = axis.windows[i].end - axis.windows[i].begin;
    }
  }

  static void slide(PoolingAxis& axis, int number, const Attributes& attributes, bool exclusive) {
    axis.span = attributes.integers("size")[number];
    axis.stride = attributes.integers("stride")[number];
    if (attributes.is_none("padding")) {  // "SAME"
      const int64_t total = std::max<int64_t>(axis.span - 1 - (axis.size - 1) % axis.stride, 0);
      axis.padding_before = total / 2;
    } else {
      axis.padding_before = attributes.integers("padding")[2 * number];
    }
    const auto inside = [&](int64_t i) { return std::clamp<int64_t>(i, 0, axis.size); };
    for (int64_t i = 0; i < axis.count(); ++i) {
      const int64_t begin = i * axis.stride - axis.padding_before;
      // As in Paddle, the padding that counts at the end is as long as that at the start.
      const int64_t end = std::min(begin + axis.span, axis.size + axis.padding_before);
      axis.windows[i] = {inside(begin), inside(end)};
      axis.divisors[i] =
          std::max<int64_t>(exclusive ? inside(end) - inside(begin) : end - begin, 1);
    }
  }

  // A window over a whole channel is one long row, which fills vectors better than short ones.
  void merge_axes() {
    width.size = width.windows[0].end = input_size();
    width.divisors[0] *= divisor({});
    depth = height = {};
  }
};

// Positions in a channel, and those of the lanes just past its end, must fit in int32.
inline bool fits_pooling_kernels(const Array& input) {
  return input.dtype == DType::kFloat32 && input.rank() <= 5 &&
         input.shape.product(2, input.rank()) <= INT32_MAX - 64;
}

inline PoolingWindows averaging_windows(const Dims& input, const Dims& output,
                                        const Attributes& attributes) {
  PoolingWindows windows(input, output, attributes, attributes.flag("exclusive"));
  if (!attributes.is_none("divisor")) windows.override_divisor(attributes.real("divisor"));
  return windows;
}

}  // namespace sampan
