#pragma once

#include "cpu/simd/vector_types.h"

namespace sampan {

// Subtracts from `length` elements of `target` those of `count` rows, each times its factor.
template <class T>
void subtract_rows(const T* factors, const T* rows, int64_t stride, int64_t count, T* target,
                   int64_t length) {
  constexpr int kWidth = kLanesOf<T>, kVectors = 8;
  int64_t j = 0;
  const auto take = [&]<int kCount> {
    for (; j + kCount * kWidth <= length; j += kCount * kWidth) {
      Vector<T> rest[kCount];
      for (int v = 0; v < kCount; ++v) rest[v] = load(target + j + v * kWidth);
      for (int64_t k = 0; k < count; ++k) {
#pragma GCC unroll 8
        for (int v = 0; v < kCount; ++v) {
          rest[v] -= factors[k] * load(rows + k * stride + j + v * kWidth);
        }
      }
      for (int v = 0; v < kCount; ++v) store(target + j + v * kWidth, rest[v]);
    }
  };
  take.template operator()<kVectors>();
  take.template operator()<2>();
  take.template operator()<1>();
  for (; j < length; ++j) {
    T rest = target[j];
    for (int64_t k = 0; k < count; ++k) rest -= factors[k] * rows[k * stride + j];
    target[j] = rest;
  }
}

}  // namespace sampan
