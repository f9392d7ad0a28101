#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sampan {

// The dtypes with gradients come last. Compiled custom ops know these numbers, so only append.
enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kFloat8E4M3FN,
  kFloat8E5M2,
};

struct DTypeInfo {
  std::string_view name;
  int size;
};

inline constexpr std::array<DTypeInfo, 14> kDTypes{{
    {"bool", 1},
    {"uint8", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"complex128", 16},
    {"float8_e4m3fn", 1},
    {"float8_e5m2", 1},
}};

constexpr int item_size(DType dtype) { return kDTypes[static_cast<int>(dtype)].size; }
constexpr std::string_view name_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }
constexpr bool is_differentiable(DType dtype) { return dtype >= DType::kFloat16; }
constexpr bool is_complex(DType dtype) {
  return dtype == DType::kComplex64 || dtype == DType::kComplex128;
}

}  // namespace sampan
