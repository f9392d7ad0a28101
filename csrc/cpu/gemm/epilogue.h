// What is done to the finished parts of a result, while they are still in registers or the cache.
#pragma once

#include "cpu/elementwise/map.h"
#include "cpu/elementwise/relu.h"

namespace sampan {

class Epilogue {
 public:
  // Adds `residual`, which is laid out like the whole `result`, and then applies `activation`.
  // That is the loop of the kernel called `name`, which has one input. Each part may be absent.
  Epilogue(std::string_view name, MapLoop activation, const float* result = nullptr,
           const float* residual = nullptr)
      : activation_(activation),
        result_(result),
        residual_(residual),
        is_relu_(!residual && name == "relu"),
        is_hardswish_(!residual && name == "hardswish") {}

  // Whether `apply_to_sums` does all the work. Otherwise it does none, and `apply` must.
  bool fits_registers() const { return is_relu_ || is_hardswish_; }

  template <size_t kCount>
  [[gnu::always_inline]] void apply_to_sums(Vec (&sums)[kCount]) const {
    const auto map = [&](const auto& function) __attribute__((always_inline)) {
#pragma GCC unroll 32
      for (Vec& sum : sums) sum = function(sum);
    };
    if (is_relu_) {
      map(relu);
    } else if (is_hardswish_) {
      map(hardswish);
    }
  }

  void apply(float* values, int64_t count) const {
    if (residual_) {
      const float* addend = residual_ + (values - result_);
      for_each_vector(count, [=](int64_t i, auto lanes) {
        store(values + i, load(values + i, lanes) + load(addend + i, lanes), lanes);
      });
    }
    if (!activation_) return;
    const MapBlock block{{{{values, 0, false}}}, values, 1, count};
    activation_(block, &block);  // The function has no state, so any address serves.
  }

  void apply(float* values, int64_t rows, int64_t row_stride, int64_t columns) const {
    if (row_stride == columns) return apply(values, rows * columns);
    for (int64_t i = 0; i < rows; ++i) apply(values + i * row_stride, columns);
  }

 private:
  MapLoop activation_;
  const float *result_, *residual_;
  bool is_relu_, is_hardswish_;
};

}  // namespace sampan
