// Functions on tensors. Each calls the host's op of the same name.
#pragma once

#include "tensor.h"

namespace paddle {

inline Tensor empty(const IntArray& shape, DataType dtype = DataType::FLOAT32, Place place = {}) {
  PD_CHECK(place == CPUPlace(), "Custom operators run on the CPU.");
  return sampan_abi::call("empty", shape, dtype);
}

template <class Number>
Tensor full(const IntArray& shape, Number value, DataType dtype = DataType::FLOAT32,
            Place place = {}) {
  PD_CHECK(place == CPUPlace(), "Custom operators run on the CPU.");
  return sampan_abi::call("full", shape, value, dtype);
}

inline Tensor zeros(const IntArray& shape, DataType dtype = DataType::FLOAT32, Place place = {}) {
  return full(shape, 0, dtype, place);
}

inline Tensor ones(const IntArray& shape, DataType dtype = DataType::FLOAT32, Place place = {}) {
  return full(shape, 1, dtype, place);
}

inline Tensor empty_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, Place place = {}) {
  return empty(x.shape(), dtype == DataType::UNDEFINED ? x.dtype() : dtype, place);
}

template <class Number>
Tensor full_like(const Tensor& x, Number value, DataType dtype = DataType::UNDEFINED,
                 Place place = {}) {
  return full(x.shape(), value, dtype == DataType::UNDEFINED ? x.dtype() : dtype, place);
}

inline Tensor zeros_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, Place place = {}) {
  return full_like(x, 0, dtype, place);
}

inline Tensor ones_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, Place place = {}) {
  return full_like(x, 1, dtype, place);
}

#define SAMPAN_FUNCTION(name) \
  inline Tensor name(const Tensor& x) { return x.name(); }
SAMPAN_UNARY(SAMPAN_FUNCTION)
#undef SAMPAN_FUNCTION

// Either operand may be a number.
#define SAMPAN_BINARY(spelling, name)                                                         \
  template <class X, class Y,                                                                 \
            class = std::enable_if_t<std::is_same_v<X, Tensor> || std::is_same_v<Y, Tensor>>, \
            class = std::enable_if_t<std::is_same_v<X, Y> || std::is_arithmetic_v<X> ||       \
                                     std::is_arithmetic_v<Y>>>                                \
  Tensor spelling(const X& x, const Y& y) {                                                   \
    return sampan_abi::call(#name, x, y);                                                     \
  }
#define SAMPAN_OPERATOR(symbol, name) SAMPAN_BINARY(operator symbol, name) SAMPAN_BINARY(name, name)
SAMPAN_OPERATOR(+, add)
SAMPAN_OPERATOR(-, subtract)
SAMPAN_OPERATOR(*, multiply)
SAMPAN_OPERATOR(/, divide)
SAMPAN_OPERATOR(<, less_than)
SAMPAN_OPERATOR(<=, less_equal)
SAMPAN_OPERATOR(>, greater_than)
SAMPAN_OPERATOR(>=, greater_equal)
SAMPAN_OPERATOR(==, equal)
SAMPAN_OPERATOR(!=, not_equal)
SAMPAN_BINARY(maximum, maximum)
SAMPAN_BINARY(minimum, minimum)
SAMPAN_BINARY(pow, pow)
#undef SAMPAN_OPERATOR
#undef SAMPAN_BINARY

inline Tensor assign(const Tensor& x) { return x.copy_to(x.place()); }
inline Tensor cast(const Tensor& x, DataType dtype) { return x.cast(dtype); }
inline Tensor relu(const Tensor& x) { return maximum(x, 0); }

inline Tensor scale(const Tensor& x, double scale = 1, double bias = 0, bool bias_after = true) {
  return sampan_abi::call("scale", x, scale, bias, bias_after);
}

inline Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x = false,
                     bool transpose_y = false) {
  return sampan_abi::call("matmul", x, y, transpose_x, transpose_y);
}

inline Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y) {
  return sampan_abi::call("where", condition, x, y);
}

inline Tensor reshape(const Tensor& x, const IntArray& shape) {
  return sampan_abi::call("reshape", x, shape);
}

inline Tensor transpose(const Tensor& x, const std::vector<int>& perm) {
  return sampan_abi::call("transpose", x, perm);
}

inline Tensor concat(const std::vector<Tensor>& x, int axis = 0) {
  return sampan_abi::call("concat", x, axis);
}

inline Tensor gather(const Tensor& x, const Tensor& index, int axis = 0) {
  return sampan_abi::call("gather", x, index, axis);
}

inline Tensor sum(const Tensor& x, const IntArray& axis = {}, DataType dtype = DataType::UNDEFINED,
                  bool keepdim = false) {
  return sampan_abi::call("sum", x, axis, dtype, keepdim);
}

#define SAMPAN_REDUCTION(name)                                                           \
  inline Tensor name(const Tensor& x, const IntArray& axis = {}, bool keepdim = false) { \
    return sampan_abi::call(#name, x, axis, keepdim);                                    \
  }
SAMPAN_REDUCTION(mean)
SAMPAN_REDUCTION(max)
SAMPAN_REDUCTION(min)
#undef SAMPAN_REDUCTION

namespace experimental {
using namespace paddle;
}

}  // namespace paddle
