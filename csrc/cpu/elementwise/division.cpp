// Floor division, its remainder, which has the sign of the divisor, and the greatest common
// divisor.
//
// Processors divide vectors only in floating point. A float64 quotient has the right floor unless
// the operands are very large, and such lanes are done one by one.
#include <cmath>

#include "cpu/half/bits.h"
#include "cpu/simd/vector_math.h"

namespace sampan {
namespace {

template <bool kRemainder, class T>
T divide_exactly(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0) throw BadData{};
    // The lowest integer's quotient would overflow, and trap.
    if (y == -1) return kRemainder ? 0 : static_cast<T>(-static_cast<uint64_t>(x));
    const bool is_below = x % y != 0 && (x % y < 0) != (y < 0);
    return kRemainder ? x % y + (is_below ? y : 0) : x / y - is_below;
  } else {
    const double rest = std::fmod(double{x}, double{y});
    if (y == 0) return kRemainder ? rest : x / y;
    const bool is_below = rest != 0 && (rest < 0) != (y < 0);
    if (kRemainder) return rest == 0 ? std::copysign(T{0}, y) : is_below ? rest + y : rest;
    return std::copysign(std::round((x - rest) / y) - is_below, x / y);
  }
}

template <bool kRemainder>
struct Division {
  static DoubleVec divide(DoubleVec x, DoubleVec y) {
    const DoubleVec quotient = floor(x / y);
    return kRemainder ? x - quotient * y : quotient;
  }

  // The product of such a quotient and a float32 is exact in float64.
  Vec operator()(Vec x, Vec y) const {
    if (any(~((abs(x) < abs(y) * 0x1p28f) & (abs(y) < kInfinity)))) {
      return by_lane(divide_exactly<kRemainder, float>, x, y);
    }
    const Vec result = in_float64(divide, x, y);
    return kRemainder ? with_sign_of(y, abs(result)) : result;
  }

  LongVec operator()(LongVec x, LongVec y) const {
    const auto is_large = [](LongVec n) {
      return (std::bit_cast<Vector<uint64_t>>(n) + (uint64_t{1} << 50)) >> 51 != 0;
    };
    if (any(is_large(x) | is_large(y) | (y == 0))) {
      return by_lane(divide_exactly<kRemainder, int64_t>, x, y);
    }
    return rounded_bits(divide(to_floats(x), to_floats(y)) + kRounder<DoubleVec>);
  }

  IntVec operator()(IntVec x, IntVec y) const {
    if (any((y == 0) | (y == -1))) return by_lane(divide_exactly<kRemainder, int32_t>, x, y);
    using Wide = Vector<double, kLanes>;
    const Wide ratio = __builtin_convertvector(x, Wide) / __builtin_convertvector(y, Wide);
    const IntVec truncated = __builtin_convertvector(ratio, IntVec), rest = x - truncated * y;
    const IntVec is_below = (rest != 0) & ((rest ^ y) < 0);
    return kRemainder ? rest + (is_below & y) : truncated + is_below;
  }
};

// For operands with the 11 bits of half precision, float32 does what float64 does above.
template <bool kRemainder>
struct HalfDivision {
  [[gnu::noinline]] static Vec widely(Vec x, Vec y) { return Division<kRemainder>{}(x, y); }

  Vec operator()(Vec x, Vec y) const {
    const Vec ratio = x / y, quotient = floor(ratio);
    const IntVec underflows = (ratio == 0) & (x != 0);
    if (any(underflows | ~((abs(ratio) < 0x1p12f) & (abs(y) < 0x1p100f)))) return widely(x, y);
    return kRemainder ? with_sign_of(y, abs(x - quotient * y)) : quotient;
  }
};

template <bool kRemainder>
constexpr Kernel division() {
  using Divisible = Types<float, int64_t, int32_t>;
  const auto run = [](const Call& call) {
    if (const DType dtype = call.outputs[0].dtype;
        is_half(dtype) && all_have_dtype(call.inputs, dtype)) {
      return map<2>(call, HalfDivision<kRemainder>{});
    }
    map<2, Divisible, kComputeGrain>(call, Division<kRemainder>{});
  };
  return {run, Divisible::all_operands};
}

constexpr auto gcd = []<class T>(T x, T y) {
  using Unsigned = std::make_unsigned_t<T>;
  const auto magnitude = [](T n) -> Unsigned { return n < 0 ? -static_cast<Unsigned>(n) : n; };
  Unsigned a = magnitude(x), b = magnitude(y);
  // Many processors divide 32 bits several times as fast as 64.
  while (b != 0) a = std::exchange(b, (a | b) <= UINT32_MAX ? uint32_t(a) % uint32_t(b) : a % b);
  return static_cast<T>(a);
};

const Registration kRegistrations[] = {
    {"gcd", scalar_kernel<int64_t, int64_t, int64_t>(gcd)},
    {"gcd", scalar_kernel<int32_t, int32_t, int32_t>(gcd)},
    {"floor_divide", division<false>()},
    {"remainder", division<true>()},
};

}  // namespace
}  // namespace sampan
