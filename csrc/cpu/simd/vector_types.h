// Vectors of float64 and of integers, as wide as Vec, and functions that take any vector type.
#pragma once

#include <array>
#include <limits>

#include "cpu/simd/simd.h"

namespace sampan {

namespace detail {
template <class T, size_t kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};
// Overloads are tried for the half-precision types too, of which Clang makes no vector.
template <class T, size_t kBytes>
  requires std::is_enum_v<T>
struct VectorOf<T, kBytes> : VectorOf<std::underlying_type_t<T>, kBytes> {};
}  // namespace detail

template <class T>
inline constexpr int kLanesOf = sizeof(Vec) / sizeof(T);
template <class T, int kCount = kLanesOf<T>>
using Vector = typename detail::VectorOf<T, kCount * sizeof(T)>::Type;

using DoubleVec = Vector<double>;
using LongVec = Vector<int64_t>;

template <class V>
using ElementOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
// The integers of V's width, which are also what comparing two of V gives.
template <class V>
using IntsOf = std::conditional_t<sizeof(ElementOf<V>) == 4, IntVec, LongVec>;

template <class V>
concept Simd = sizeof(V) == sizeof(Vec) && !std::is_class_v<V> && requires(V v) { v[0]; };
template <class V>
concept FloatSimd = std::is_same_v<V, Vec> || std::is_same_v<V, DoubleVec>;
template <class T>
concept Number = std::is_arithmetic_v<T>;

template <Simd V>
V splat(Number auto value) {
  return static_cast<ElementOf<V>>(value) - V{};
}

template <Number T>
Vector<T> load(const T* source) {
  Vector<T> value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <Number T>
Vector<T> load(const T* source, int64_t count, std::type_identity_t<T> fill = 0) {
  if (count == kLanesOf<T>) return load(source);
  Vector<T> value = splat<Vector<T>>(fill);
  for (int lane = 0; lane < kLanesOf<T> - 1; ++lane) {
    if (lane < count) value[lane] = source[lane];
  }
  return value;
}

template <Number T>
void store(T* target, Vector<T> value, int64_t count = kLanesOf<T>) {
  if (count == kLanesOf<T>) return void(std::memcpy(target, &value, sizeof value));
  for (int lane = 0; lane < kLanesOf<T> - 1; ++lane) {
    if (lane < count) target[lane] = value[lane];
  }
}

// `for_each_vector` for elements of any type.
template <class T, class Body>
[[gnu::always_inline]] inline void for_each_vector_of(int64_t count, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanesOf<T> <= count; offset += kLanesOf<T>)
    body(offset, std::integral_constant<int, kLanesOf<T>>{});
  if (offset < count) body(offset, count - offset);
}

// Whether a comparison holds in any lane.
inline bool any(Simd auto mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi32_mask(std::bit_cast<__m512i>(mask), std::bit_cast<__m512i>(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_epi8(std::bit_cast<__m256i>(mask));
#else
  return std::bit_cast<LongVec>(mask)[0] | std::bit_cast<LongVec>(mask)[1];
#endif
}

// The functions below treat NaN as those for Vec do.

template <Simd V>
V max(V a, V b) {
  return a > b ? a : b;
}

template <Simd V>
V min(V a, V b) {
  return a < b ? a : b;
}

template <Simd V>
V max_or_nan(V a, V b) {
  return a != a ? a : max(a, b);
}

template <Simd V>
V min_or_nan(V a, V b) {
  return a != a ? a : min(a, b);
}

inline DoubleVec abs(DoubleVec x) {
  return std::bit_cast<DoubleVec>(std::bit_cast<LongVec>(x) & INT64_MAX);
}

// The lowest integer stays as it is.
template <Simd V>
V abs(V x) {
  using Unsigned = Vector<std::make_unsigned_t<ElementOf<V>>>;
  return x < 0 ? std::bit_cast<V>(-std::bit_cast<Unsigned>(x)) : x;
}

inline DoubleVec with_sign_of(DoubleVec x, DoubleVec magnitude) {
  return std::bit_cast<DoubleVec>((std::bit_cast<LongVec>(x) & INT64_MIN) |
                                  std::bit_cast<LongVec>(magnitude));
}

inline DoubleVec sqrt(DoubleVec x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_pd(0xff, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_pd(x);
#else
  return DoubleVec{__builtin_sqrt(x[0]), __builtin_sqrt(x[1])};
#endif
}

// Adding this to a number of less than a third its size rounds that to an integer, which is left in
// the low bits.
template <FloatSimd V>
inline constexpr ElementOf<V> kRounder = 1.5 / std::numeric_limits<ElementOf<V>>::epsilon();

// The integer in the low bits of `x + kRounder`.
template <FloatSimd V>
IntsOf<V> rounded_bits(V shifted) {
  return std::bit_cast<IntsOf<V>>(shifted) - std::bit_cast<ElementOf<IntsOf<V>>>(kRounder<V>);
}

inline Vec to_floats(IntVec n) { return __builtin_convertvector(n, Vec); }

// For magnitudes below 2^51. Only AVX-512 has an instruction for it.
inline DoubleVec to_floats(LongVec n) {
  constexpr double kOffset = kRounder<DoubleVec>;
  return std::bit_cast<DoubleVec>(n + std::bit_cast<int64_t>(kOffset)) - kOffset;
}

// In the order of x86's codes. Halves go to the even neighbor.
enum class Rounding { kNearest, kDown, kUp, kTowardZero };

template <Rounding kMode = Rounding::kNearest, FloatSimd V>
V round(V x) {
#if defined(__AVX2__)
  constexpr int kCode = static_cast<int>(kMode) | _MM_FROUND_NO_EXC;
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec>) return _mm512_maskz_roundscale_ps(0xffff, x, kCode);
  if constexpr (std::is_same_v<V, DoubleVec>) return _mm512_maskz_roundscale_pd(0xff, x, kCode);
#else
  if constexpr (std::is_same_v<V, Vec>) return _mm256_round_ps(x, kCode);
  if constexpr (std::is_same_v<V, DoubleVec>) return _mm256_round_pd(x, kCode);
#endif
#else
  if constexpr (kMode == Rounding::kUp) return -round<Rounding::kDown>(-x);
  if constexpr (kMode == Rounding::kTowardZero)
    return with_sign_of(x, round<Rounding::kDown>(abs(x)));
  constexpr ElementOf<V> kWhole = 1 / std::numeric_limits<ElementOf<V>>::epsilon();
  const V nearest = abs(x) < kWhole ? with_sign_of(x, (abs(x) + kWhole) - kWhole) : x;
  return kMode == Rounding::kNearest ? nearest : nearest > x ? nearest - 1 : nearest;
#endif
}

template <FloatSimd V>
V floor(V x) {
  return round<Rounding::kDown>(x);
}

inline double sum_lanes(DoubleVec x) {
  double total = 0;
  for (int lane = 0; lane < kLanesOf<double>; ++lane) total += x[lane];
  return total;
}

// The lower and the upper lanes, in float64.
inline std::array<DoubleVec, 2> to_float64(Vec x) {
  const auto wide = __builtin_convertvector(x, Vector<double, kLanes>);
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> std::array<DoubleVec, 2> {
    return {__builtin_shufflevector(wide, wide, kLane...),
            __builtin_shufflevector(wide, wide, (kLanes / 2 + kLane)...)};
  }(std::make_integer_sequence<int, kLanes / 2>{});
}

inline Vec to_float32(DoubleVec lower, DoubleVec upper) {
  using Narrow = Vector<float, kLanes / 2>;
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> Vec {
    return __builtin_shufflevector(__builtin_convertvector(lower, Narrow),
                                   __builtin_convertvector(upper, Narrow), kLane...);
  }(std::make_integer_sequence<int, kLanes>{});
}

// Applies a function of DoubleVec, and rounds its result to the arguments' precision.
template <class Function, FloatSimd V, class... Rest>
[[gnu::always_inline]] inline V in_float64(const Function& function, V x, Rest... rest) {
  if constexpr (std::is_same_v<V, DoubleVec>) {
    return function(x, rest...);
  } else {
    return to_float32(function(to_float64(x)[0], to_float64(rest)[0]...),
                      function(to_float64(x)[1], to_float64(rest)[1]...));
  }
}

// Applies a function of single elements, for what is too rare to deserve vector code.
template <class Function, Simd V, class... Rest>
[[gnu::noinline]] V by_lane(Function function, V x, Rest... rest) {
#pragma GCC unroll 1
  for (int lane = 0; lane < kLanesOf<ElementOf<V>>; ++lane) {
    x[lane] = function(x[lane], rest[lane]...);
  }
  return x;
}

// Transposes a square of vectors, by exchanging ever smaller blocks across the diagonal.
template <int kDistance = kLanes / 2>
[[gnu::always_inline]] inline void transpose_square(Vec (&rows)[kLanes]) {
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if (i & kDistance) continue;
      const Vec a = rows[i], b = rows[i + kDistance];
      rows[i] = __builtin_shufflevector(
          a, b, (kLane & kDistance ? kLanes + kLane - kDistance : kLane)...);
      rows[i + kDistance] = __builtin_shufflevector(
          a, b, (kLane & kDistance ? kLanes + kLane : kLane + kDistance)...);
    }
  }(std::make_integer_sequence<int, kLanes>{});
  if constexpr (kDistance > 1) transpose_square<kDistance / 2>(rows);
}

// The lanes of the lower or the upper halves of `a` and `b`, in turn. It undoes `alternate_lanes`.
template <int kUpper>
inline Vec interleave_lanes(Vec a, Vec b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (kUpper * kLanes / 2 + kLane / 2 + kLane % 2 * kLanes)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

}  // namespace sampan
