// What is done to the finished parts of a result, while they are still in the cache.
#pragma once

#include "cpu/elementwise/map.h"

namespace sampan {

struct Epilogue {
  MapLoop activation = nullptr;  // The loop of an elementwise kernel with one input.
  // The whole result, and what is added to it before the activation. They are laid out alike.
  const float *result = nullptr, *residual = nullptr;

  void apply(float* values, int64_t count) const {
    if (residual) {
      const float* addend = residual + (values - result);
      for_each_vector(count, [=](int64_t i, auto lanes) {
        store(values + i, load(values + i, lanes) + load(addend + i, lanes), lanes);
      });
    }
    if (!activation) return;
    const MapBlock block{{{{values, 0, false}}}, values, 1, count};
    activation(block, &block);  // The function has no state, so any address serves.
  }

  void apply(float* values, int64_t rows, int64_t row_stride, int64_t columns) const {
    if (row_stride == columns) return apply(values, rows * columns);
    for (int64_t i = 0; i < rows; ++i) apply(values + i * row_stride, columns);
  }
};

}  // namespace sampan
