#pragma once

#include "runtime/dims.h"
#include "runtime/parallel.h"

namespace sampan {

// A contiguous array as [outer, length, inner], around one of its axes.
struct AroundAxis {
  AroundAxis(const Dims& shape, int64_t axis)
      : outer(shape.product(0, axis)),
        length(shape[axis]),
        inner(shape.product(axis + 1, shape.size())) {}

  // Calls `body(matrix, column, columns)` in parallel, for strips of at most `width` columns of
  // each [length, inner] matrix.
  template <class Body>
  void for_each_strip(int64_t width, const Body& body) const {
    const int64_t strips = ceil_div(inner, width);
    const int64_t grain = ceil_div(kMemoryGrain, length * std::min(inner, width));
    parallel_for(outer * strips, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t column = task % strips * width;
        body(task / strips, column, std::min(width, inner - column));
      }
    });
  }

  int64_t outer, length, inner;
};

}  // namespace sampan
