// Moves int8 levels between memory and the 32-bit lanes of a vector.
#pragma once

#include <algorithm>

#include "cpu/simd/vector_types.h"

namespace sampan::int8 {

// Joins two levels, or two vectors of them, as `add_words` takes them.
template <class Ints>
Ints paired(Ints first, Ints second) {
  return (first & 0xffff) | second << 16;
}

[[gnu::always_inline]] inline IntVec load_levels(const int8_t* source, int64_t count) {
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
#if defined(__AVX512F__)
  return IntVec(_mm512_maskz_cvtepi8_epi32(0xffff, __m128i(bytes)));
#elif defined(__AVX2__)
  return IntVec(_mm256_cvtepi8_epi32(__m128i(bytes)));
#elif defined(__aarch64__)
  return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(int8x16_t(bytes)))));
#else
  return IntVec{bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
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

// Writes `count` lanes of four vectors, each at its own offset. The levels must fit int8, or come
// from `nearest_level`.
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
