// Macros that run a lambda with `data_t` naming the C++ type of a dtype.
#pragma once

#include "types.h"

#define SAMPAN_CASE(type, ...)            \
  case ::paddle::dtype_of<type>(): {      \
    using data_t [[maybe_unused]] = type; \
    __VA_ARGS__();                        \
    break;                                \
  }

#define SAMPAN_FLOATING(...) SAMPAN_CASE(float, __VA_ARGS__) SAMPAN_CASE(double, __VA_ARGS__)
#define SAMPAN_HALF(...) SAMPAN_CASE(::paddle::float16, __VA_ARGS__)
#define SAMPAN_COMPLEX(...) \
  SAMPAN_CASE(::paddle::complex64, __VA_ARGS__) SAMPAN_CASE(::paddle::complex128, __VA_ARGS__)
// clang-format off
#define SAMPAN_INTEGRAL(...)                                          \
  SAMPAN_CASE(int64_t, __VA_ARGS__) SAMPAN_CASE(int32_t, __VA_ARGS__) \
  SAMPAN_CASE(int16_t, __VA_ARGS__) SAMPAN_CASE(int8_t, __VA_ARGS__)  \
  SAMPAN_CASE(uint8_t, __VA_ARGS__)
// clang-format on

#define SAMPAN_SWITCH(dtype, name, ...)                                               \
  [&] {                                                                               \
    switch (dtype) {                                                                  \
      __VA_ARGS__                                                                     \
      default:                                                                        \
        ::sampan_abi::fail(name, " is not implemented for data type `", dtype, "`."); \
    }                                                                                 \
  }()

#define PD_DISPATCH_FLOATING_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name, SAMPAN_FLOATING(__VA_ARGS__))
#define PD_DISPATCH_INTEGRAL_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name, SAMPAN_INTEGRAL(__VA_ARGS__))
#define PD_DISPATCH_COMPLEX_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name, SAMPAN_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_HALF_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name, SAMPAN_FLOATING(__VA_ARGS__) SAMPAN_HALF(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name, SAMPAN_FLOATING(__VA_ARGS__) SAMPAN_INTEGRAL(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name, SAMPAN_FLOATING(__VA_ARGS__) SAMPAN_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES(dtype, name, ...) \
  SAMPAN_SWITCH(dtype, name,                                                  \
                SAMPAN_FLOATING(__VA_ARGS__) SAMPAN_INTEGRAL(__VA_ARGS__)     \
                    SAMPAN_COMPLEX(__VA_ARGS__))
