// A batch of small images as one wide image, in which the images' columns take turns
// (batch-to-space). The batch then fills the lanes that a short row would leave idle.
#include "cpu/conv/methods.h"
#include "cpu/copy.h"
#include "cpu/simd/simd.h"

namespace sampan::batch_last {
namespace {

// A view with the batch as the last axis.
Array moved(Array images) {
  for (int axis = 0; axis < 4; ++axis) images = images.swapped(axis, axis + 1);
  return images;
}

// The contiguous result of that, as the one image.
Array as_image(const Array& x) {
  return *x.reshaped({1, x.shape[0], x.shape[1], x.shape[2], x.shape[3] * x.shape[4]});
}

}  // namespace

bool suits(const Correlation& problem) {
  if (problem.batch() < kLanes || problem.slides[2].stride != 1) return false;
  if (problem.inputs() * problem.outputs() == 1) return problem.y.shape[4] < kLanes;
  return problem.taps() == 1 && problem.pixels() < 8 * kLanes;
}

Correlation interleave(const Correlation& problem, bool reads_y) {
  Correlation wide = problem;
  wide.x = as_image(clone(moved(problem.x)));
  wide.y = as_image(reads_y ? clone(moved(problem.y)) : Array::empty(moved(problem.y).shape));
  wide.slides[2].dilation *= problem.batch(), wide.slides[2].before *= problem.batch();
  return wide;
}

void write_back(const Correlation& wide, const Correlation& problem) {
  const Array target = moved(problem.y);
  copy(*wide.y.reshaped(target.shape), target);
}

}  // namespace sampan::batch_last
