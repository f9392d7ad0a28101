// What NVRTC gives a kernel, for running it on the host. shim.cpp runs the threads.
// It includes nothing, since the tests compile hundreds of kernels.

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static

struct Coordinates {
  unsigned x;
};

extern "C" {
extern Coordinates threadIdx, blockIdx;
void __syncthreads();
unsigned long long shim_shuffle(unsigned long long value, unsigned distance);
float from_half_bits(unsigned short bits);
unsigned short to_half_bits(float value);
}

template <class To, class From>
inline To shim_bits(From value) {
  To result{};
  __builtin_memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return result;
}

inline float __uint_as_float(unsigned bits) { return shim_bits<float>(bits); }
inline unsigned __float_as_uint(float value) { return shim_bits<unsigned>(value); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

template <class T>
inline T __shfl_xor_sync(unsigned, T value, unsigned distance) {
  return shim_bits<T>(shim_shuffle(shim_bits<unsigned long long>(value), distance));
}

inline void atomicAdd(float* target, float value) { *target += value; }
inline void atomicAdd(double* target, double value) { *target += value; }
inline void atomicMax(long long* target, long long value) { *target = *target > value ? *target : value; }

#define UNARY(name)                                             \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define BINARY(name)                                                        \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
#define TEST(name)                                          \
  inline bool name(float x) { return __builtin_##name(x); } \
  inline bool name(double x) { return __builtin_##name(x); }

UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sqrt) UNARY(erf)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(fabs) UNARY(rint)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(lgamma)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(copysign) BINARY(fmod)
TEST(isnan) TEST(isinf) TEST(isfinite) TEST(signbit)

inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
inline float sqrtf(float x) { return sqrt(x); }
inline float expf(float x) { return exp(x); }
inline float logf(float x) { return log(x); }
inline float tanhf(float x) { return tanh(x); }

// Braces evaluate the arguments in order.
struct ShimCall {
  template <class... Parameters>
  ShimCall(void (*kernel)(Parameters...), Parameters... arguments) {
    kernel(arguments...);
  }
};

template <class... Parameters>
void shim_call(void (*kernel)(Parameters...), void** arguments) {
  ShimCall{kernel, *static_cast<Parameters*>(*arguments++)...};
}

template <class... Parameters>
int shim_sizes(void (*)(Parameters...), long* sizes) {
  ((*sizes++ = sizeof(Parameters)), ...);
  return sizeof...(Parameters);
}

#define EXPORT(name)                                                            \
  extern "C" void call_##name(void** arguments) { shim_call(name, arguments); } \
  extern "C" int sizes_##name(long* sizes) { return shim_sizes(name, sizes); }
