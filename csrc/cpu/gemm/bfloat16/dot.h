// The vector instruction that multiplies bfloat16. It is in assembly, so that it needs no library
// of its own and can be chosen at run time.
#pragma once

#include "cpu/simd/simd.h"

namespace sampan::bfloat16 {

// A vector of sums is a row-major block of kDotRows rows. `a` has kDotDepth elements of each row of
// the left operand, repeated to fill it, and `b` as many of each column of the right one.
#if defined(__aarch64__)
inline constexpr int kDotRows = 2, kDotDepth = 4;
#else
inline constexpr int kDotRows = 1, kDotDepth = 2;
#endif

// Needs `platform::has_bfloat16_dot_products`.
[[gnu::always_inline]] inline Vec add_dots(Vec sums, IntVec a, IntVec b) {
#if defined(__aarch64__)
  // `bfmmla %0.4s, %1.8h, %2.8h` by its encoding, as older assemblers refuse the name.
  asm(".irp "
      "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      ".set .Lnumber_v\\n, \\n\n"
      ".endr\n"
      ".inst 0x6e40ec00 + .Lnumber_%0 + 32 * .Lnumber_%1 + 65536 * .Lnumber_%2"
      : "+w"(sums)
      : "w"(a), "w"(b));
#else
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#endif
  return sums;
}

}  // namespace sampan::bfloat16
