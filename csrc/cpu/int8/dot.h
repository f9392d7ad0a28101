// The integer instructions that the int8 kernels are written over.
//
// They are in assembly for two reasons. With intrinsics, GCC computes many of a tile's products
// before it adds any, and spills sums. And the dot products, which a library's flags leave out, can
// then be chosen as it runs.
#pragma once

#include "cpu/simd/vector_types.h"
#include "runtime/platform.h"

#if defined(__AVX2__) && !defined(SAMPAN_EMULATED)
#define SAMPAN_X86_ASSEMBLY
#endif

#if defined(__AVX512F__)
#define SAMPAN_VNNI ""
#else
#define SAMPAN_VNNI "%{vex%} "
#endif

namespace sampan::int8 {

using ShortVec = Vector<int16_t>;
using WrappingVec = Vector<uint32_t>;
inline constexpr ShortVec kOnes = ShortVec{} + 1;

// What this library has instructions for, if the processor does.
#if defined(__AVX2__)
inline constexpr bool kHasPairs = true, kHasQuads = true, kAreQuadsSigned = false;
#elif defined(__aarch64__)
inline constexpr bool kHasPairs = false, kHasQuads = true, kAreQuadsSigned = true;
#else
inline constexpr bool kHasPairs = false, kHasQuads = false, kAreQuadsSigned = true;
#endif

inline bool has_dot_products() { return kHasQuads && platform::has_dot_products(8 * sizeof(Vec)); }

// Each lane of `a` and `b` is two int16. Adds their dot product to that of `sums`, which wraps
// around. `kFused` needs `has_dot_products`. Unless `kWide`, Arm needs each product to fit int16.
template <bool kFused = false, bool kWide = false>
[[gnu::always_inline]] inline IntVec add_words(IntVec sums, IntVec a, IntVec b) {
#if defined(SAMPAN_X86_ASSEMBLY)
  if constexpr (kFused) {
    asm(SAMPAN_VNNI "vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  } else {
    IntVec dots;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(dots) : "v"(a), "v"(b));
  }
#elif defined(__x86_64__) && !defined(__AVX2__)
  sums = IntVec(_mm_add_epi32(__m128i(sums), _mm_madd_epi16(__m128i(a), __m128i(b))));
#elif defined(__aarch64__)
  const int16x8_t x = int16x8_t(a), y = int16x8_t(b);
  if constexpr (kWide) {
    const int32x4_t low = vmull_s16(vget_low_s16(x), vget_low_s16(y));
    sums = IntVec(WrappingVec(sums) + WrappingVec(vpaddq_s32(low, vmull_high_s16(x, y))));
  } else {
    sums = vpadalq_s16(sums, x * y);
  }
#else
  sums = IntVec(WrappingVec(sums) + WrappingVec((a << 16 >> 16) * (b << 16 >> 16)) +
                WrappingVec((a >> 16) * (b >> 16)));
#endif
  return sums;
}

// The same for two vectors of weights. Both products come first, which is 6% faster on Zen 3, and
// the second replaces `a`, as AVX2 has no other register.
[[gnu::always_inline]] inline void add_words_twice(IntVec* sums, IntVec a, IntVec b, IntVec c) {
#if defined(SAMPAN_X86_ASSEMBLY)
  IntVec first = sums[0], second = sums[1], dots;  // GCC would leave the array in memory.
  asm("vpmaddwd %4, %2, %3\n\tvpmaddwd %5, %2, %2\n\tvpaddd %3, %0, %0\n\tvpaddd %2, %1, %1"
      : "+v"(first), "+v"(second), "+&v"(a), "=&v"(dots)
      : "v"(b), "v"(c));
  sums[0] = first, sums[1] = second;
#else
  sums[0] = add_words(sums[0], a, b), sums[1] = add_words(sums[1], a, c);
#endif
}

// `add_words` for four bytes, which needs `has_dot_products`. Those of `b` are signed, and those of
// `a` if kAreQuadsSigned. Sums wrap around.
[[gnu::always_inline]] inline IntVec add_quads(IntVec sums, IntVec a, IntVec b) {
#if defined(SAMPAN_X86_ASSEMBLY)
  asm(SAMPAN_VNNI "vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
  sums = vdotq_s32(sums, int8x16_t(a), int8x16_t(b));
#elif defined(__aarch64__)
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
#else
  for (int shift = 0; shift < 32; shift += 8) {
    const IntVec products = (a >> shift & 0xff) * (b << (24 - shift) >> 24);
    sums = IntVec(WrappingVec(sums) + WrappingVec(products));
  }
#endif
  return sums;
}

// Each int16 gets the dot product of two unsigned bytes of `a` and two signed ones of `b`. The
// caller must know that this fits, as x86 saturates.
[[gnu::always_inline]] inline ShortVec multiply_pairs(IntVec a, IntVec b) {
  ShortVec dots;
#if defined(SAMPAN_X86_ASSEMBLY)
  asm("vpmaddubsw %2, %1, %0" : "=v"(dots) : "v"(a), "v"(b));
#else
  const ShortVec x = ShortVec(a), y = ShortVec(b);
  dots = (x & 0xff) * (y << 8 >> 8) + (x >> 8 & 0xff) * (y >> 8);
#endif
  return dots;
}

[[gnu::always_inline]] inline ShortVec add_pairs(ShortVec sums, IntVec a, IntVec b) {
#if defined(SAMPAN_X86_ASSEMBLY)
  ShortVec dots;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(dots) : "v"(a), "v"(b));
  return sums;
#else
  return sums + multiply_pairs(a, b);
#endif
}

// Adds both int16 of each lane of `pairs` to the lane of `sums`, which wraps around.
[[gnu::always_inline]] inline IntVec add_halves(const IntVec& sums, ShortVec pairs) {
  IntVec both = IntVec(pairs);
#if defined(SAMPAN_X86_ASSEMBLY)
  asm("vpmaddwd %1, %0, %0\n\tvpaddd %2, %0, %0" : "+&v"(both) : "v"(kOnes), "m"(sums));
  return both;
#else
  return IntVec(WrappingVec(sums) + WrappingVec((both << 16 >> 16) + (both >> 16)));
#endif
}

// The same in place, for sums that live in memory.
[[gnu::always_inline]] inline void spill_halves(IntVec& sums, ShortVec pairs) {
#if defined(SAMPAN_X86_ASSEMBLY)
  asm("vpmaddwd %2, %1, %1\n\tvpaddd %0, %1, %1\n\tvmovups %1, %0"
      : "+m"(sums), "+&v"(pairs)
      : "v"(kOnes));
#else
  sums = add_halves(sums, pairs);
#endif
}

// `add_quads` for where `multiply_pairs` fits.
[[gnu::always_inline]] inline IntVec add_both_pairs(IntVec sums, IntVec a, IntVec b) {
#if defined(SAMPAN_X86_ASSEMBLY)
  IntVec dots;  // AVX2 has no register left for the ones.
  asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+v"(sums), "=&v"(dots)
      : "v"(a), "v"(b), "m"(kOnes));
  return sums;
#else
  return add_halves(sums, multiply_pairs(a, b));
#endif
}

}  // namespace sampan::int8
