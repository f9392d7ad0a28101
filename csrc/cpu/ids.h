// Integer tensors that name rows or classes.
#pragma once

#include "cpu/copy.h"
#include "runtime/array.h"

namespace sampan {

// Reads int32 or int64 elements in row-major order.
class Ids {
 public:
  static bool accepts(const Array& array) {
    return array.dtype == DType::kInt64 || array.dtype == DType::kInt32;
  }

  explicit Ids(const Array& array) : array_(contiguous(array)), size_(array.numel()) {}

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const {
    return array_.dtype == DType::kInt64 ? array_.data<int64_t>()[i] : array_.data<int32_t>()[i];
  }

 private:
  Array array_;
  int64_t size_;
};

}  // namespace sampan
