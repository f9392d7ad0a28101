// A strided convolution's transpose and a dilated convolution both fall apart into dense
// correlations, whose results take turns along each axis.
#pragma once

#include <span>
#include <vector>

#include "cpu/conv/correlation.h"

namespace sampan {

// A number for each spatial axis.
using Triple = std::array<int64_t, 3>;

// The elements of a volume from `first` on, at fixed steps.
struct Lattice {
  Triple first;
  const float* values;
  int64_t slice_size, row_size;
};

// Writes a contiguous volume from lattices, which are listed with their columns changing fastest.
// What none covers gets `fill`. A lattice may have more values than fit.
void weave(std::span<const Lattice> lattices, const Triple& steps, float fill, float* volume,
           const Triple& shape);

// Correlations of the same `x`, each of which gives one lattice of `y`.
struct Interleaved {
  struct Part {
    Triple first;
    std::array<Slide, 3> slides;
    Filters filters;
  };

  // A single correlation.
  Interleaved(const Correlation& problem, const Filters& filters)
      : cover(problem), parts{{{}, problem.slides, filters}}, steps{1, 1, 1}, y(problem.y) {}
  // Parts with a stride of 1.
  Interleaved(const Array& x, int64_t groups, std::vector<Part> parts, const Triple& steps,
              const Array& y);

  bool is_woven() const { return steps != Triple{1, 1, 1}; }
  int64_t multiply_adds() const;
  float* y_plane(int64_t image, int64_t channel) const {
    return y.data() + (image * y.shape[1] + channel) * y.shape.product(2, 5);
  }

  // Its windows cover those of every part. Its `y` has the largest lattice's shape, and no memory.
  Correlation cover;
  std::vector<Part> parts;
  Triple steps;
  Array y;
};

}  // namespace sampan
