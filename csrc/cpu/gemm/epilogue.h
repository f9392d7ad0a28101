// What is done to the finished parts of a result, while they are still in registers or the cache.
#pragma once

#include "cpu/elementwise/map.h"
#include "cpu/elementwise/relu.h"

namespace sampan {

class Epilogue {
 public:
  // Adds `residual`, which is laid out like the whole `result`, and then applies `activation`.
  // That is the loop of the kernel called `name`, which has one input. It is not needed for "relu",
  // "relu6", "hardswish" or "gelu". Last come `scale` and `shift`. Each part may be absent.
  Epilogue(std::string_view name, MapLoop activation, const float* result = nullptr,
           const float* residual = nullptr, float scale = 1, float shift = 0)
      : activation_(activation),
        result_(result),
        residual_(residual),
        scale_(scale),
        shift_(shift == 0 ? -0.0f : shift),  // Adding that keeps the sign of a zero.
        kind_(name == "relu"        ? kRelu
              : name == "relu6"     ? kRelu6
              : name == "hardswish" ? kHardswish
              : name == "gelu"      ? kGelu
              : activation          ? kOther
                                    : kNone),
        is_affine_(scale != 1 || shift != 0),
        fits_registers_(!residual && kind_ < kGelu) {}

  // Whether `apply_to_sums` does all the work. Otherwise it does none, and `apply` must.
  bool fits_registers() const { return fits_registers_; }

  template <size_t kCount>
  [[gnu::always_inline]] void apply_to_sums(Vec (&sums)[kCount]) const {
    if (fits_registers_) activate(sums);
  }

  void apply(float* values, int64_t count) const { apply(values, 1, count, count); }
  void apply(float* values, int64_t rows, int64_t row_stride, int64_t columns) const;

 private:
  enum Kind : uint8_t { kNone, kRelu, kRelu6, kHardswish, kGelu, kOther };

  // Does all that comes after the residual, if the activation is a cheap one.
  template <size_t kCount>
  [[gnu::always_inline]] void activate(Vec (&sums)[kCount]) const {
    const auto map = [&](const auto& function) __attribute__((always_inline)) {
#pragma GCC unroll 32
      for (Vec& sum : sums) sum = function(sum);
    };
    if (kind_ == kRelu) {
      map(relu);
    } else if (kind_ == kRelu6) {
      map([](Vec sum) { return min(splat(6), relu(sum)); });
    } else if (kind_ == kHardswish) {
      map(hardswish);
    }
    if (is_affine_) map([&](Vec sum) { return sum * scale_ + shift_; });
  }

  void apply_gelu(float* values, int64_t rows, int64_t row_stride, int64_t columns) const;
  void apply_loop(float* values, int64_t rows, int64_t row_stride, int64_t columns) const;

  MapLoop activation_;
  const float *result_, *residual_;
  float scale_, shift_;
  Kind kind_;
  bool is_affine_, fits_registers_;
};

}  // namespace sampan
