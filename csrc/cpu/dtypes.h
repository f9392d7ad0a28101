// The C++ types of the dtypes, and lists of them for kernels to be instantiated over.
#pragma once

#include <algorithm>

#include "cpu/simd/half.h"
#include "runtime/kernel.h"

namespace sampan {

// Any byte but 0 is true, which borrowed memory may rely on and `bool` does not allow.
enum class Boolean : uint8_t {};

struct Complex64 {
  float real, imag;
};

// The unsigned types stand for the signed dtypes, where arithmetic must wrap around.
template <class T>
inline constexpr DType kDTypeOf = [] {
  if (std::is_same_v<T, Boolean>) return DType::kBool;
  if (std::is_same_v<T, uint8_t>) return DType::kUInt8;
  if (std::is_same_v<T, Float16>) return DType::kFloat16;
  if (std::is_same_v<T, BFloat16>) return DType::kBFloat16;
  if (std::is_same_v<T, Complex64>) return DType::kComplex64;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  if (sizeof(T) < 4) return sizeof(T) == 1 ? DType::kInt8 : DType::kInt16;
  return sizeof(T) == 4 ? DType::kInt32 : DType::kInt64;
}();

constexpr bool is_half(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

// Kernels compute on half precision in float32.
constexpr DType compute_dtype(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

template <class... T>
struct Types {
  static bool contains(DType dtype) { return ((compute_dtype(dtype) == kDTypeOf<T>) || ...); }

  // Calls `body.operator()<T>()` with the type that `dtype` is computed in.
  template <class Body>
  static void visit(DType dtype, const Body& body) {
    (void)((compute_dtype(dtype) == kDTypeOf<T> && (body.template operator()<T>(), true)) || ...);
  }

  // These three serve as a kernel's `accepts`.
  static bool first_input(const Call& call) { return contains(call.inputs[0].dtype); }
  static bool all_inputs(const Call& call) {
    return first_input(call) && are_computed_like(call.inputs, call.inputs[0]);
  }
  static bool all_operands(const Call& call) {
    return all_inputs(call) && are_computed_like(call.outputs, call.inputs[0]);
  }

 private:
  static bool are_computed_like(std::span<const Array> arrays, const Array& first) {
    for (const Array& array : arrays) {
      if (compute_dtype(array.dtype) != compute_dtype(first.dtype)) return false;
    }
    return true;
  }
};

// The short integers are left to NumPy, whose loops over them are as fast as memory.
using Float32 = Types<float>;
using Floats = Types<float, double>;
using Integers = Types<int64_t, int32_t>;
using Numbers = Types<float, double, int64_t, int32_t>;
using WrappingNumbers = Types<float, double, uint64_t, uint32_t>;

// Calls `body.operator()<T>()` with a type of the size of `dtype`, for moving elements.
template <class Body>
void visit_item_size(DType dtype, const Body& body) {
  switch (item_size(dtype)) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<float>();
    case 8:
      // A complex64 is aligned only as a float is.
      return body.template operator()<std::array<uint32_t, 2>>();
    default:
      return body.template operator()<std::array<uint64_t, 2>>();
  }
}

}  // namespace sampan
