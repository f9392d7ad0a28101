// A step is one vector of half precision, which is two of float32. Those of bfloat16 are the even
// and the odd elements, which keep their lanes and so need no shuffles.
#pragma once

#include <array>

#include "cpu/simd/half.h"

namespace sampan {

inline constexpr int64_t kHalfStep = 2 * kLanes;

// Where a result halfway between two bfloat16 goes. Away from zero takes less than half the
// operations. It suits results that have been rounded several times, whose ties are accidents.
enum class Ties { kToEven, kAway };

inline std::array<Vec, 2> load_step(const Float16* x) { return {load(x), load(x + kLanes)}; }

template <Ties = Ties::kToEven>
void store_step(Float16* y, Vec first, Vec second) {
  store(y, first), store(y + kLanes, second);
}

inline std::array<Vec, 2> load_step(const BFloat16* x) {
  detail::Words pairs;
  std::memcpy(&pairs, x, sizeof pairs);
  return {std::bit_cast<Vec>(pairs << 16), std::bit_cast<Vec>(pairs & 0xffff0000)};
}

// A NaN must have no low bits, as none has that arithmetic makes from bfloat16 and from numbers.
template <Ties kTies = Ties::kToEven>
void store_step(BFloat16* y, Vec even, Vec odd) {
  using detail::Words;
  using Shorts = Vector<uint16_t>;
  // The lower halves of `first` and the upper ones of `second`.
  const auto merged = [](Words first, Words second) {
#if defined(__AVX2__)
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> Shorts {
      return __builtin_shufflevector(Shorts(first), Shorts(second),
                                     kLane + kLane % 2 * kHalfStep...);
    }(std::make_integer_sequence<int, kHalfStep>{});
#else
    return Shorts((first & 0xffff) | (second & 0xffff0000));
#endif
  };
  const Words a = std::bit_cast<Words>(even), b = std::bit_cast<Words>(odd);
  Shorts rounded;
  if constexpr (kTies == Ties::kAway) {
    rounded = merged((a + 0x8000) >> 16, b + 0x8000);
  } else {
    const Shorts upper = merged(a >> 16, b), lower = merged(a, b << 16);
    rounded = upper - Shorts(Vector<int16_t>((lower | (upper & 1)) ^ 0x8000) > 0);
  }
  std::memcpy(y, &rounded, sizeof rounded);
}

// Calls `store(offset, first, second)` with the two vectors of `compute(offset)`, for each step of
// `count`, which is a multiple of them. Rounding to bfloat16 takes a chain of operations, which
// would hold up the next step's while it waited for its own. So it lags by a step.
template <Half T>
[[gnu::always_inline]] inline void for_each_step(int64_t count, const auto& compute,
                                                 const auto& store) {
  constexpr int64_t kLag = std::is_same_v<T, BFloat16> ? kHalfStep : 0;
  Vec first{}, second{};
  for (int64_t at = 0; at < count; at += kHalfStep) {
    const auto [a, b] = compute(at);
    if (!kLag) store(at, a, b);
    if (kLag && at) store(at - kLag, first, second);
    first = a, second = b;
  }
  if (kLag && count) store(count - kLag, first, second);
}

// A float32 operand, made fit for that.
inline float with_plain_nan(float x) { return x != x ? __builtin_nanf("") : x; }

}  // namespace sampan
