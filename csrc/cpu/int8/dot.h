// The integer instructions that the int8 kernels are written over.
#pragma once

#include "cpu/simd/vector_types.h"

namespace sampan::int8 {

// Each lane of `a` and `b` is a pair of int16. Adds their dot product to the lane of `sums`.
//
// Levels are widened to int16 first, so nothing saturates, as x86's product of bytes would.
[[gnu::always_inline]] inline IntVec add_dots(IntVec sums, IntVec a, IntVec b) {
#if defined(__AVX2__)
  // With intrinsics, GCC computes many of a tile's products before it adds any, and spills sums.
  IntVec dots;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(dots) : "v"(a), "v"(b));
#elif defined(__x86_64__)
  sums += IntVec(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  sums += (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
  return sums;
}

// Joins two levels, or two vectors of them, as `add_dots` takes them.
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
    for (int lane = 0; lane < kLanes - 1; ++lane) bytes[lane] = lane < count ? source[lane] : 0;
  }
#if defined(__AVX512F__)
  return IntVec(_mm512_maskz_cvtepi8_epi32(0xffff, __m128i(bytes)));
#elif defined(__AVX2__)
  return IntVec(_mm256_cvtepi8_epi32(__m128i(bytes)));
#else
  return IntVec{bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
}

// Writes `count` lanes of four vectors, each at its own offset. The levels must fit int8.
[[gnu::always_inline]] inline void store_levels(int8_t* target, const int64_t (&at)[4],
                                                const IntVec (&levels)[4], int64_t count) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const __m256i quads =
      _mm256_packs_epi16(_mm256_packs_epi32(__m256i(levels[0]), __m256i(levels[1])),
                         _mm256_packs_epi32(__m256i(levels[2]), __m256i(levels[3])));
  const __m128i low = _mm256_castsi256_si128(quads), high = _mm256_extracti128_si256(quads, 1);
  const __m128i first = _mm_unpacklo_epi32(low, high), second = _mm_unpackhi_epi32(low, high);
  const long long bytes[] = {first[0], first[1], second[0], second[1]};
#else
  Vector<int8_t, kLanes> bytes[4];
  for (int i = 0; i < 4; ++i) bytes[i] = __builtin_convertvector(levels[i], Vector<int8_t, kLanes>);
#endif
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(target + at[i], &bytes[i], count);
}

}  // namespace sampan::int8
