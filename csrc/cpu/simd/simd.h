// The vector type that every kernel is written over. The compiler's flags decide its width.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace sampan {

#if defined(__AVX512F__)
inline constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kLanes = 4, kRegisters = 32;
#else
inline constexpr int kLanes = 4, kRegisters = 16;
#endif

// Arithmetic, comparisons and `?:` work lane by lane, and `a * b + c` fuses where it can.
using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return value - Vec{}; }

// The lanes' own numbers: 0, 1, 2 and so on.
inline IntVec lane_indices() {
  IntVec indices;
  for (int lane = 0; lane < kLanes; ++lane) indices[lane] = lane;
  return indices;
}

inline Vec load(const float* source) {
  Vec value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

inline void store(float* target, Vec value) { std::memcpy(target, &value, sizeof value); }

// Reads `count` lanes, at most kLanes, and sets the rest to `fill`.
inline Vec load(const float* source, int64_t count, float fill = 0) {
  if (count == kLanes) return load(source);
#if defined(__AVX512F__)
  return _mm512_mask_loadu_ps(splat(fill), (1u << count) - 1, source);
#elif defined(__AVX2__)
  const IntVec mask = lane_indices() < static_cast<int32_t>(count);
  return mask ? Vec(_mm256_maskload_ps(source, std::bit_cast<__m256i>(mask))) : splat(fill);
#else
  Vec value = splat(fill);
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) value[lane] = source[lane];
  }
  return value;
#endif
}

// Writes the first `count` lanes, at most kLanes.
inline void store(float* target, Vec value, int64_t count) {
  if (count == kLanes) return store(target, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(target, (1u << count) - 1, value);
#else
  // AVX2's masked store is slower than this on AMD processors.
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) target[lane] = value[lane];
  }
#endif
}

// Calls `body(offset, lanes)` for each vector of [0, count). Only the last has fewer than kLanes,
// and the compiler sees that the others do not, so their loads and stores are plain ones.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector(int64_t count, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanes <= count; offset += kLanes)
    body(offset, std::integral_constant<int, kLanes>{});
  if (offset < count) body(offset, count - offset);
}

// These two return `b` when either is NaN. GCC would compare and blend if an operand is constant.
#if defined(__AVX512F__)
inline Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(0xffff, a, b); }
inline Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(0xffff, a, b); }
#elif defined(__AVX2__)
inline Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
inline Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }
#else
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
#endif

// These two return NaN when either is.
inline Vec max_or_nan(Vec a, Vec b) { return a != a ? a : max(a, b); }
inline Vec min_or_nan(Vec a, Vec b) { return a != a ? a : min(a, b); }

inline Vec abs(Vec x) { return std::bit_cast<Vec>(std::bit_cast<IntVec>(x) & INT32_MAX); }

// Gives `magnitude`, which is not negative, the sign of `x`.
inline Vec with_sign_of(Vec x, Vec magnitude) {
  return std::bit_cast<Vec>((std::bit_cast<IntVec>(x) & INT32_MIN) |
                            std::bit_cast<IntVec>(magnitude));
}

inline Vec sqrt(Vec x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#elif defined(__x86_64__)
  return _mm_sqrt_ps(x);
#elif defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

// Exchanges each lane with the one whose number differs by the bit `kDistance`.
template <int kDistance>
inline Vec swap_lanes(Vec x) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(x, x, (kLane ^ kDistance)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

// The even or the odd lanes of `a`, and then of `b`.
template <int kOdd>
inline Vec alternate_lanes(Vec a, Vec b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (2 * kLane + kOdd)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

// Combines the lanes in pairs, halving their number each time.
template <int kDistance = kLanes / 2, class Combine>
inline float reduce_lanes(Vec x, const Combine& combine) {
  if constexpr (kDistance == 0) {
    return x[0];
  } else {
    return reduce_lanes<kDistance / 2>(combine(x, swap_lanes<kDistance>(x)), combine);
  }
}

inline float sum_lanes(Vec x) {
  return reduce_lanes(x, [](Vec a, Vec b) { return a + b; });
}

}  // namespace sampan
