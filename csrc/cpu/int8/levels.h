// Moves int8 levels between memory and the 32-bit lanes of a vector.
#pragma once

#include <algorithm>

#include "cpu/simd/vector_types.h"

namespace sampan::int8 {

template <int kCount>
[[gnu::always_inline]] inline void unrolled(const auto& body) {
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) body(i);
}

[[gnu::always_inline]] inline Vector<int16_t> widened(Vector<int8_t, 2 * kLanes> levels) {
#if defined(__AVX512F__)
  return Vector<int16_t>(_mm512_maskz_cvtepi8_epi16(~0u, __m256i(levels)));
#elif defined(__AVX2__)
  return Vector<int16_t>(_mm256_cvtepi8_epi16(__m128i(levels)));
#else
  return __builtin_convertvector(levels, Vector<int16_t>);
#endif
}

[[gnu::always_inline]] inline Vector<int8_t, 16> load_bytes(const int8_t* source, int64_t count) {
  Vector<int8_t, 16> bytes = {};
  if (count == kLanes && kLanes == 16) {
    std::memcpy(&bytes, source, 16);
  } else if (count == kLanes) {
    int64_t word = 0;
    std::memcpy(&word, source, std::min(kLanes, 8));
    bytes = std::bit_cast<decltype(bytes)>(Vector<int64_t, 2>{word, 0});
  } else {
#if defined(__AVX512F__)
    bytes = std::bit_cast<decltype(bytes)>(_mm_maskz_loadu_epi8((1u << count) - 1, source));
#else
    for (int lane = 0; lane < kLanes - 1; ++lane) bytes[lane] = lane < count ? source[lane] : 0;
#endif
  }
  return bytes;
}

// Each of `count` lanes gets a level of `first` and one of `second`, as `add_words` takes them.
[[gnu::always_inline]] inline IntVec load_pairs(const int8_t* first, const int8_t* second,
                                                int64_t count) {
  const auto a = load_bytes(first, count), b = load_bytes(second, count);
  const auto both = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * 16)...);
  }(std::make_integer_sequence<int, 2 * kLanes>{});
  return IntVec(widened(both));
}

// Takes halves to the even neighbor. `x` is at most 127, and any below -128 gives no more than
// that.
[[gnu::always_inline]] inline IntVec nearest_level(Vec x) {
#if defined(__AVX512F__)
  return IntVec(_mm512_maskz_cvtps_epi32(0xffff, x));
#elif defined(__AVX2__)
  return IntVec(_mm256_cvtps_epi32(x));
#else
  return rounded_bits(max(x, splat(-128)) + kRounder<Vec>);
#endif
}

// The lanes of `first` and then of `second`, which must fit int16.
[[gnu::always_inline]] inline Vector<int16_t> narrowed(IntVec first, IntVec second) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(Vector<int16_t>(first), Vector<int16_t>(second), 2 * kLane...);
  }(std::make_integer_sequence<int, 2 * kLanes>{});
}

// Writes `count` lanes of four vectors, each at its own offset. The levels must fit int8, or come
// from `nearest_level`. With `kAreNeighbors`, the second follows the first, and the fourth the
// third.
template <bool kAreNeighbors>
[[gnu::always_inline]] inline void store_levels(int8_t* target, const int64_t (&at)[4],
                                                const IntVec (&levels)[4], int64_t count) {
#if defined(__AVX512F__)
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const __m128i bytes = _mm512_maskz_cvtsepi32_epi8(0xffff, __m512i(levels[i]));
    _mm_mask_storeu_epi8(target + at[i], (1u << count) - 1, bytes);
  }
#else
#if defined(__AVX2__)
  const __m256i quads =
      _mm256_packs_epi16(_mm256_packs_epi32(__m256i(levels[0]), __m256i(levels[1])),
                         _mm256_packs_epi32(__m256i(levels[2]), __m256i(levels[3])));
  if constexpr (kAreNeighbors) {
    const __m256i rows =
        _mm256_permutevar8x32_epi32(quads, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target + at[0]), _mm256_castsi256_si128(rows));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(target + at[2]), _mm256_extracti128_si256(rows, 1));
    return;
  }
  const __m128i low = _mm256_castsi256_si128(quads), high = _mm256_extracti128_si256(quads, 1);
  const __m128i first = _mm_unpacklo_epi32(low, high), second = _mm_unpackhi_epi32(low, high);
  const long long bytes[] = {first[0], first[1], second[0], second[1]};
#elif defined(__aarch64__)
  const auto halves = [&](int i) {
    return vuzp1q_s16(int16x8_t(levels[i]), int16x8_t(levels[i + 1]));
  };
  const IntVec all = IntVec(vuzp1q_s8(int8x16_t(halves(0)), int8x16_t(halves(2))));
  const int32_t bytes[] = {all[0], all[1], all[2], all[3]};
#else
  Vector<int8_t, kLanes> bytes[4];
  for (int i = 0; i < 4; ++i) bytes[i] = __builtin_convertvector(levels[i], Vector<int8_t, kLanes>);
#endif
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(target + at[i], &bytes[i], count);
#endif
}

}  // namespace sampan::int8
