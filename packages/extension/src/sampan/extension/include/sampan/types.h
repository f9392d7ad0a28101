// Dtypes, places and checks.
#pragma once

#include <complex>
#include <optional>
#include <type_traits>

#include "abi.h"

#define PD_THROW(...) \
  ::sampan_abi::fail_at(__FILE__, __LINE__, "An error was raised", ##__VA_ARGS__)
#define PD_CHECK(condition, ...)                                                        \
  do {                                                                                  \
    if (!(condition)) {                                                                 \
      ::sampan_abi::fail_at(__FILE__, __LINE__, #condition " is false", ##__VA_ARGS__); \
    }                                                                                   \
  } while (0)

namespace sampan_abi {

template <class... Parts>
[[noreturn]] void fail_at(const char* file, int line, const char* what, const Parts&... parts) {
  fail(parts..., sizeof...(parts) ? " [" : "[", what, " at ", file, ':', line, ']');
}

}  // namespace sampan_abi

namespace paddle {

// The order is part of the ABI.
enum class DataType {
  BOOL,
  UINT8,
  INT8,
  INT16,
  INT32,
  INT64,
  FLOAT16,
  BFLOAT16,
  FLOAT32,
  FLOAT64,
  COMPLEX64,
  COMPLEX128,
  UNDEFINED
};

inline std::ostream& operator<<(std::ostream& stream, DataType dtype) {
  static const char* const kNames[] = {"bool",      "uint8",      "int8",     "int16",   "int32",
                                       "int64",     "float16",    "bfloat16", "float32", "float64",
                                       "complex64", "complex128", "undefined"};
  return stream << kNames[static_cast<int>(dtype)];
}

inline size_t SizeOf(DataType dtype) {
  constexpr size_t kSizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 0};
  return kSizes[static_cast<int>(dtype)];
}

using complex64 = std::complex<float>;
using complex128 = std::complex<double>;
#ifdef __FLT16_MAX__
using float16 = _Float16;
#else
struct float16;
#endif

template <class T>
constexpr DataType dtype_of() {
  constexpr bool kMatches[] = {std::is_same_v<T, bool>,
                               std::is_same_v<T, uint8_t>,
                               std::is_same_v<T, int8_t>,
                               std::is_same_v<T, int16_t>,
                               std::is_same_v<T, int32_t>,
                               std::is_same_v<T, int64_t>,
                               std::is_same_v<T, float16>,
                               false,
                               std::is_same_v<T, float>,
                               std::is_same_v<T, double>,
                               std::is_same_v<T, complex64>,
                               std::is_same_v<T, complex128>,
                               true};
  int code = 0;
  while (!kMatches[code]) ++code;
  return static_cast<DataType>(code);
}

enum class PlaceType { kUNK = -1, kCPU, kGPU };

struct Place {
  Place(PlaceType type = PlaceType::kCPU) : type(type) {}
  friend bool operator==(Place a, Place b) { return a.type == b.type; }
  friend bool operator!=(Place a, Place b) { return a.type != b.type; }
  PlaceType type;
};

struct CPUPlace : Place {};

struct GPUPlace : Place {
  explicit GPUPlace(int = 0) : Place(PlaceType::kGPU) {}
};

inline constexpr std::nullopt_t none = std::nullopt;

template <class T>
struct optional : std::optional<T> {
  using std::optional<T>::optional;
  bool is_initialized() const { return this->has_value(); }
  const T& get() const { return this->value(); }
  T& get() { return this->value(); }
  const T* get_ptr() const { return *this ? &get() : nullptr; }
  T* get_ptr() { return *this ? &get() : nullptr; }
};

template <class T>
optional<T> make_optional(const T& value) {
  return optional<T>(value);
}

}  // namespace paddle
