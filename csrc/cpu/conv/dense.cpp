// Convolution with one window that is the whole image, which is a linear layer. Squeeze-and-excite
// blocks and the heads of classifiers have it.
#include "cpu/conv/methods.h"
#include "cpu/copy.h"
#include "cpu/gemm/gemm.h"

namespace sampan::dense {
namespace {

Matrix as_matrix(const Array& images) {
  const int64_t size = images.numel() / images.shape[0];
  return {images.data(), images.shape[0], size, size};
}

}  // namespace

bool suits(const Correlation& problem) {
  for (int axis = 0; axis < 3; ++axis) {
    const Slide& slide = problem.slides[axis];
    if (slide.before != 0 || slide.taps != problem.x.shape[axis + 2]) return false;
    if (slide.taps > 1 && slide.dilation > 1) return false;
  }
  return problem.groups == 1 && problem.pixels() == 1;
}

void correlate(const Correlation& problem, const Filters& filters) {
  const Array x = contiguous(problem.x);
  gemm(as_matrix(x), filters.first, {problem.y.data(), problem.outputs(), {filters.bias}});
}

void filter_gradient(const Correlation& problem, float* gradient) {
  const Array x = contiguous(problem.x);
  gemm(as_matrix(problem.y).transposed(), as_matrix(x), {gradient, problem.patch_size()});
}

}  // namespace sampan::dense
