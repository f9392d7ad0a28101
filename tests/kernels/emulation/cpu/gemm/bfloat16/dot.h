// A model of vdpbf16ps, which takes the place of the kernels' header of this name.
#pragma once

#include "cpu/simd/simd.h"

namespace sampan::bfloat16 {

inline constexpr int kDotRows = 1, kDotDepth = 2;

// The instruction takes subnormal numbers for zero, and gives none.
inline Vec flushed(IntVec bits) { return Vec((bits & 0x7f800000) != 0 ? bits : bits & INT32_MIN); }

// It adds the upper product of each pair first, and rounds after each.
inline Vec add_dots(Vec sums, IntVec a, IntVec b) {
  sums = flushed(IntVec(_mm512_fnmadd_ps(-flushed(a & ~0xffff), flushed(b & ~0xffff), sums)));
  return flushed(IntVec(_mm512_fnmadd_ps(-flushed(a << 16), flushed(b << 16), sums)));
}

}  // namespace sampan::bfloat16
