// The AVX-512 intrinsics that the kernels use, lane by lane, after Intel's description of each.
// A kernel that uses another does not compile until it is added here.
#pragma once

#include <immintrin.h>

#include <cstdint>

#define __AVX512F__ 1
#define __AVX512BW__ 1
#define __AVX512DQ__ 1
#define __AVX512VL__ 1
#define SAMPAN_EMULATED 1

namespace emulation {

// Lane `i` is `value(i)` if bit `i` of the mask is set, and else that of `others`.
template <class Vector>
Vector masked(Vector others, uint64_t mask, const auto& value) {
  for (unsigned i = 0; i < sizeof others / sizeof others[0]; ++i) {
    if (mask >> i & 1) others[i] = value(i);
  }
  return others;
}

inline __m512 mask_loadu_ps(__m512 others, __mmask16 mask, const float* source) {
  return masked(others, mask, [&](int i) { return source[i]; });
}

inline void mask_storeu_ps(float* target, __mmask16 mask, __m512 x) {
  masked(x, mask, [&](int i) { return target[i] = x[i]; });
}

inline __m256i maskz_loadu_epi16(__mmask16 mask, const void* source) {
  using Word [[gnu::may_alias]] = uint16_t;
  const Word* words = static_cast<const Word*>(source);
  return __m256i(masked(__v16hu{}, mask, [&](int i) { return words[i]; }));
}

inline __m512 maskz_max_ps(__mmask16 mask, __m512 a, __m512 b) {
  return masked(__m512{}, mask, [&](int i) { return a[i] > b[i] ? a[i] : b[i]; });
}

inline __m512 maskz_min_ps(__mmask16 mask, __m512 a, __m512 b) {
  return masked(__m512{}, mask, [&](int i) { return a[i] < b[i] ? a[i] : b[i]; });
}

inline __m512 maskz_sqrt_ps(__mmask16 mask, __m512 x) {
  return masked(__m512{}, mask, [&](int i) { return __builtin_sqrtf(x[i]); });
}

inline __m512d maskz_sqrt_pd(__mmask8 mask, __m512d x) {
  return masked(__m512d{}, mask, [&](int i) { return __builtin_sqrt(x[i]); });
}

// With a scale of 0.
template <class Vector>
Vector maskz_roundscale(uint64_t mask, Vector x, int code) {
  return masked(Vector{}, mask, [&](int i) {
    const double modes[] = {__builtin_nearbyint(x[i]), __builtin_floor(x[i]), __builtin_ceil(x[i]),
                            __builtin_trunc(x[i])};
    return modes[code & 3];
  });
}

inline __m512 fnmadd_ps(__m512 a, __m512 b, __m512 c) {
  return masked(c, ~0, [&](int i) { return __builtin_fmaf(-a[i], b[i], c[i]); });
}

inline __m512 maskz_cvtph_ps(__mmask16 mask, __m256i x) {
  return masked(__m512{}, mask, [&](int i) { return _cvtsh_ss(__v16hu(x)[i]); });
}

inline __m256i maskz_cvtps_ph(__mmask16 mask, __m512 x, int) {
  const auto rounded = [&](int i) { return _cvtss_sh(x[i], _MM_FROUND_TO_NEAREST_INT); };
  return __m256i(masked(__v16hu{}, mask, rounded));
}

inline __m512i maskz_cvtepu16_epi32(__mmask16 mask, __m256i x) {
  return __m512i(masked(__v16si{}, mask, [&](int i) { return __v16hu(x)[i]; }));
}

inline __m512i maskz_cvtepi8_epi32(__mmask16 mask, __m128i x) {
  return __m512i(masked(__v16si{}, mask, [&](int i) { return __v16qs(x)[i]; }));
}

inline __m512i set1_epi32(int value) { return __m512i(__v16si{} + value); }

inline __m512i add_epi32(__m512i a, __m512i b) { return __m512i(__v16su(a) + __v16su(b)); }

inline __mmask16 test_epi32_mask(__m512i a, __m512i b) {
  __mmask16 mask = 0;
  for (int i = 0; i < 16; ++i) mask |= (__v16si(a & b)[i] != 0) << i;
  return mask;
}

inline __m512i mask_shuffle_epi8(__m512i others, __mmask64 mask, __m512i x, __m512i places) {
  return __m512i(masked(__v64qu(others), mask, [&](int i) {
    const int place = __v64qu(places)[i];
    return place & 0x80 ? 0 : __v64qu(x)[(i & ~15) + (place & 15)];
  }));
}

inline __m512i maskz_cvtepi8_epi16(__mmask32 mask, __m256i x) {
  return __m512i(masked(__v32hi{}, mask, [&](int i) { return __v32qs(x)[i]; }));
}

inline __m512i maskz_cvtps_epi32(__mmask16 mask, __m512 x) {
  return __m512i(masked(__v16si{}, mask, [&](int i) { return _mm_cvtss_si32(_mm_set_ss(x[i])); }));
}

inline __m128i maskz_cvtsepi32_epi8(__mmask16 mask, __m512i x) {
  return __m128i(masked(__v16qs{}, mask, [&](int i) {
    const int value = __v16si(x)[i];
    return value < -128 ? -128 : value > 127 ? 127 : value;
  }));
}

inline __m128i maskz_loadu_epi8(__mmask16 mask, const int8_t* source) {
  return __m128i(masked(__v16qs{}, mask, [&](int i) { return source[i]; }));
}

inline void mask_storeu_epi8(int8_t* target, __mmask16 mask, __m128i x) {
  masked(__v16qs{}, mask, [&](int i) { return target[i] = __v16qs(x)[i]; });
}

}  // namespace emulation

#define _mm256_maskz_loadu_epi16 emulation::maskz_loadu_epi16
#define _mm512_add_epi32 emulation::add_epi32
#define _mm512_fnmadd_ps emulation::fnmadd_ps
#define _mm512_mask_loadu_ps emulation::mask_loadu_ps
#define _mm512_mask_shuffle_epi8 emulation::mask_shuffle_epi8
#define _mm512_mask_storeu_ps emulation::mask_storeu_ps
#define _mm512_maskz_cvtepi8_epi16 emulation::maskz_cvtepi8_epi16
#define _mm512_maskz_cvtepi8_epi32 emulation::maskz_cvtepi8_epi32
#define _mm512_maskz_cvtepu16_epi32 emulation::maskz_cvtepu16_epi32
#define _mm512_maskz_cvtph_ps emulation::maskz_cvtph_ps
#define _mm512_maskz_cvtps_epi32 emulation::maskz_cvtps_epi32
#define _mm512_maskz_cvtps_ph emulation::maskz_cvtps_ph
#define _mm512_maskz_cvtsepi32_epi8 emulation::maskz_cvtsepi32_epi8
#define _mm512_maskz_max_ps emulation::maskz_max_ps
#define _mm512_maskz_min_ps emulation::maskz_min_ps
#define _mm512_maskz_roundscale_pd emulation::maskz_roundscale
#define _mm512_maskz_roundscale_ps emulation::maskz_roundscale
#define _mm512_maskz_sqrt_pd emulation::maskz_sqrt_pd
#define _mm512_maskz_sqrt_ps emulation::maskz_sqrt_ps
#define _mm512_set1_epi32 emulation::set1_epi32
#define _mm512_test_epi32_mask emulation::test_epi32_mask
#define _mm_mask_storeu_epi8 emulation::mask_storeu_epi8
#define _mm_maskz_loadu_epi8 emulation::maskz_loadu_epi8
