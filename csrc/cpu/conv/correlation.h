// The one problem that every convolution kernel reduces to, and the ways of solving it.
#pragma once

#include <array>

#include "cpu/conv/winograd/sizes.h"
#include "cpu/gemm/epilogue.h"
#include "cpu/gemm/matrix.h"
#include "runtime/kernel.h"

namespace sampan {

// How a window moves along one axis. `before` is the padding, and crops when it is negative.
struct Slide {
  int64_t taps = 1, stride = 1, dilation = 1, before = 0;
};

// Windows slide over `x`, and each gives one pixel of `y`. Both have the axes (batch, channel,
// depth, height, width), and `y` is contiguous unless it has its channels last.
struct Correlation {
  Array x, y;
  std::array<Slide, 3> slides;
  int64_t groups;
  // Set only if the channels of `y` are last in memory, and the depth is 1.
  const Epilogue* epilogue = nullptr;

  int64_t batch() const { return x.shape[0]; }
  int64_t inputs() const { return x.shape[1] / groups; }  // Channels in one group.
  int64_t outputs() const { return y.shape[1] / groups; }
  int64_t pixels() const { return y.shape.product(2, 5); }
  int64_t taps() const { return slides[0].taps * slides[1].taps * slides[2].taps; }
  int64_t patch_size() const { return inputs() * taps(); }
  int64_t multiply_adds() const { return y.numel() * patch_size(); }

  // How many elements of the padded `x` the windows cover along a spatial axis.
  int64_t extent(int axis) const {
    const Slide& slide = slides[axis];
    return (y.shape[axis + 2] - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1;
  }
  bool is_dense_3x3() const {
    const auto is_dense = [](Slide s) { return s.taps == 3 && s.stride * s.dilation == 1; };
    return is_dense(slides[1]) && is_dense(slides[2]) && extent(0) == 1 && slides[0].before == 0;
  }
  const float* x_plane(int64_t image, int64_t channel) const {
    return x.data() + image * x.strides[0] + channel * x.strides[1];
  }
  float* y_plane(int64_t image, int64_t channel) const {
    return y.data() + (image * y.shape[1] + channel) * pixels();
  }
};

// The correlation that an op's attributes describe, for arrays with one to three spatial axes.
Correlation describe(const Array& x, const Array& y, const Dims& weight_shape,
                     const Attributes& attributes);

// For each group, a matrix with a row for each (input channel, tap) and a column for each output.
struct Filters {
  Matrix first;
  const float* bias;  // May be null.

  Matrix of_group(int64_t group) const {
    Matrix matrix = first;
    matrix.data += group * first.rows * first.columns;
    return matrix;
  }
};

// Each method has two functions. `correlate` writes `y`. `filter_gradient` reads `y` as a
// gradient, and writes the filters' gradient in the order (output, input, tap).

// A matrix product with the image's patches, which puts output channels in a vector's lanes.
namespace patches {
void correlate(const Correlation& problem, const Filters& filters);
void filter_gradient(const Correlation& problem, float* gradient);
}  // namespace patches

// Writes `x` with the transpose of the correlation, applied to `y`. It suits filters that are
// nearly as large as the image, where a correlation with the reversed filters would mostly meet
// padding.
namespace col2im {
bool suits(const Correlation& forward);
void correlate_transposed(const Correlation& forward, const Array& weight, const float* bias);
}  // namespace col2im

// One filter for each channel, with the channels last in `x` and `y`.
namespace depthwise {
void correlate(const Correlation& problem, const Filters& filters);
}  // namespace depthwise

// Fewer multiplications for dense 3x3 windows. The last three return false on meeting a value that
// is not finite, which another method must handle.
namespace winograd {
inline Sizes sizes_of(const Correlation& x) {
  return {x.batch(), x.y.shape[3], x.y.shape[4], x.inputs(), x.outputs()};
}
bool suits(const Correlation& problem, bool has_memo = false);
bool correlate(const Correlation& problem, const Filters& filters);
bool correlate_last(const Correlation& problem, const Filters& filters);  // Channels last.
bool filter_gradient(const Correlation& problem, float* gradient);
}  // namespace winograd

}  // namespace sampan
