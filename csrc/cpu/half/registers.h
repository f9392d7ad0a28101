// Lets a row kernel read and write half precision itself, which spares it two passes over buffers.
#pragma once

#include "cpu/dtypes.h"
#include "cpu/half/steps.h"

namespace sampan {

// Calls `body.operator()<T>()` with the type that stores `dtype`: float32 or half precision.
void visit_storage(DType dtype, const auto& body) {
  if (dtype == DType::kFloat16) return body.template operator()<Float16>();
  if (dtype == DType::kBFloat16) return body.template operator()<BFloat16>();
  body.template operator()<float>();
}

// The operands that a kernel takes as they are stored, as a bit for each position.
struct StoredOperands {
  unsigned inputs = 1, outputs = 1;

  bool share_dtype(const Call& call) const;
  // Runs `kernel` with the other operands in float32, and their NaNs fit for `store_step`.
  void run(const Call& call, void (*kernel)(const Call&)) const;
};

template <auto kRun, StoredOperands kStored = StoredOperands{}>
void widening_the_rest(const Call& call) {
  kStored.run(call, kRun);
}

template <StoredOperands kStored = StoredOperands{}>
bool float32_or_half(const Call& call) {
  return Float32::all_operands(call) && kStored.share_dtype(call);
}

// A gradient kernel's first two inputs are as large as its result.
inline constexpr StoredOperands kGradientOperands{0b11};

namespace detail {

[[gnu::always_inline]] inline HalfWords load_bits(const void* source, int64_t count) {
  HalfWords bits{};
  if (count == kLanes) {
    std::memcpy(&bits, source, sizeof bits);
    return bits;
  }
#if defined(__AVX512F__)
  return HalfWords(_mm256_maskz_loadu_epi16((1u << count) - 1, source));
#else
  const uint16_t* const elements = static_cast<const uint16_t*>(source);
#if defined(__AVX2__)
  const __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32(count / 2), _mm_setr_epi32(0, 1, 2, 3));
  bits = HalfWords(_mm_maskload_epi32(static_cast<const int*>(source), mask));
  if (count % 2 == 0) return bits;
  const auto is_last = HalfWords{0, 1, 2, 3, 4, 5, 6, 7} == static_cast<uint16_t>(count - 1);
  return bits | (HalfWords(is_last) & elements[count - 1]);
#else
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) bits[lane] = elements[lane];
  }
  return bits;
#endif
#endif
}

}  // namespace detail

// `load` and `store` for any of the three types. Those for half precision keep the end of a row
// short, since a kernel has many copies of it.

[[gnu::always_inline]] inline Vec load_wide(const float* x, int64_t count, float fill = 0) {
  return load(x, count, fill);
}

template <Half T>
[[gnu::always_inline]] inline Vec load_wide(const T* x, int64_t count, float fill = 0) {
  const detail::HalfWords bits = detail::load_bits(x, count);
  Vec value = detail::widen(bits, T{});
#if defined(__AVX2__) && !defined(__AVX512F__)
  if constexpr (std::is_same_v<T, BFloat16>) {
    // The broadcast is part of the load, so this is one operation where `widen` is two.
    constexpr int64_t kFirst = 0x0302808001008080, kNext = 0x0404000004040000;
    constexpr __m256i kPlaces{kFirst, kFirst + kNext, kFirst + 2 * kNext, kFirst + 3 * kNext};
    value = Vec(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(__m128i(bits)), kPlaces));
  }
#elif !defined(__F16C__)
  if constexpr (std::is_same_v<T, Float16>) {
    // `widen` passes these through float32's subnormals, which an optimizer's thread reads as zero.
    const IntVec size = IntVec(detail::zero_extended(bits) & 0x7fff);
    value = size < 0x400 ? with_sign_of(value, to_floats(size) * 0x1p-24f) : value;
  }
#endif
  if (count == kLanes) return value;
  return lane_indices() < static_cast<int32_t>(count) ? value : splat(fill);
}

inline float load_one(const float* x) { return *x; }
inline float load_one(const BFloat16* x) {
  return std::bit_cast<float>(static_cast<uint32_t>(*x) << 16);
}
inline float load_one(const Float16* x) {
  return detail::widen(detail::HalfWords{static_cast<uint16_t>(*x)}, Float16{})[0];
}

[[gnu::always_inline]] inline void store_narrow(float* y, Vec value, int64_t count) {
  store(y, value, count);
}

template <Half T>
[[gnu::always_inline]] inline void store_narrow(T* y, Vec value, int64_t count) {
  if (count == kLanes) return store(y, value);
  T staged[kLanes];
  store(staged, value);
#pragma GCC unroll 4
  for (int size = kLanes / 2; size > 0; size /= 2) {
    const int64_t at = count & (kLanes - 2 * size);
    if (count & size) std::memcpy(y + at, staged + at, size * sizeof(T));
  }
}

// Stores `value(offset, lanes)` for each vector of [0, count).
[[gnu::always_inline]] inline void store_each(auto* y, int64_t count, const auto& value) {
  for_each_vector(count,
                  [&](int64_t i, auto lanes) { store_narrow(y + i, value(i, lanes), lanes); });
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// Rounds two vectors at a time, in lanes of 16 bits, with half the operations. A NaN must have a
// bit of its fraction in its upper half, as any has that comes from arithmetic or from bfloat16.
[[gnu::always_inline]] inline void store_each(BFloat16* y, int64_t count, const auto& value) {
  constexpr int64_t kLower = 0x0d0c090805040100, kUpper = 0x0f0e0b0a07060302;
  constexpr __m256i kParts{kLower, kUpper, kLower, kUpper};
  constexpr std::integral_constant<int, kLanes> kWhole;
  const int64_t whole = count / kHalfStep * kHalfStep;
  const auto compute = [&](int64_t i) __attribute__((always_inline)) {
    return std::array<Vec, 2>{value(i, kWhole), value(i + kLanes, kWhole)};
  };
  for_each_step<BFloat16>(
      whole, compute, [&](int64_t i, Vec first, Vec second) __attribute__((always_inline)) {
        const __m256i a = _mm256_shuffle_epi8(__m256i(first), kParts);
        const __m256i b = _mm256_shuffle_epi8(__m256i(second), kParts);
        const __m256i lower = _mm256_unpacklo_epi64(a, b), upper = _mm256_unpackhi_epi64(a, b);
        const __m256i is_even = _mm256_andnot_si256(upper, _mm256_set1_epi16(1));
        const __m256i carry = _mm256_srli_epi16(_mm256_subs_epu16(lower, is_even), 15);
        // Saturating, without and with a sign, keeps a NaN of all ones from wrapping around to
        // zero.
        const __m256i rounded = _mm256_max_epi16(_mm256_adds_epu16(upper, carry), upper);
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(y + i),
                            _mm256_permute4x64_epi64(rounded, 0xd8));
      });
  for (int64_t i = whole; i < count; i += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, count - i);
    store_narrow(y + i, value(i, lanes), lanes);
  }
}
#endif

// A kernel that treats all elements alike can go through half precision by steps, which is quicker.
// Its function then gets each step's offset twice, with a Part in place of the number of lanes.
// What is left after the last whole step comes as usual.
template <int kIndex>
struct Part {};

template <Half T, int kIndex>
[[gnu::always_inline]] inline Vec load_wide(const T* x, Part<kIndex>, float = 0) {
  return load_step(x)[kIndex];
}

// float32 that goes with such a kernel's elements must be in `to_step_order`.
template <int kIndex>
[[gnu::always_inline]] inline Vec load(const float* x, Part<kIndex>) {
  return load(x + kIndex * kLanes);
}

template <int kIndex>
[[gnu::always_inline]] inline void store(float* y, Vec value, Part<kIndex>) {
  store(y + kIndex * kLanes, value);
}

// In place of `lanes`, for a buffer that has room for whole vectors.
template <class Lanes>
constexpr auto whole_vector(Lanes lanes) {
  if constexpr (std::is_convertible_v<Lanes, int>) {
    return kLanes;
  } else {
    return lanes;
  }
}

template <class T>
inline constexpr bool kSplitsSteps = std::is_same_v<T, BFloat16>;

// Reorders `count` elements as the steps of T have them. The target may be the source.
template <class T>
void to_step_order(const float* x, float* y, int64_t count) {
  int64_t i = 0;
  for (; kSplitsSteps<T> && i + kHalfStep <= count; i += kHalfStep) {
    const Vec a = load(x + i), b = load(x + i + kLanes);
    store(y + i, alternate_lanes<0>(a, b)), store(y + i + kLanes, alternate_lanes<1>(a, b));
  }
  if (x != y) std::copy(x + i, x + count, y + i);
}

template <class T>
void from_step_order(float* x, int64_t count) {
  for (int64_t i = 0; kSplitsSteps<T> && i + kHalfStep <= count; i += kHalfStep) {
    const Vec a = load(x + i), b = load(x + i + kLanes);
    store(x + i, interleave_lanes<0>(a, b)), store(x + i + kLanes, interleave_lanes<1>(a, b));
  }
}

// The same for each `length` elements of a contiguous array.
template <class T>
Array to_step_order(const Array& x, int64_t length) {
  if (!kSplitsSteps<T> || length < kHalfStep) return x;
  const Array ordered = Array::empty(x.shape);
  for (int64_t i = 0, count = x.numel(); i < count; i += length) {
    to_step_order<T>(x.data() + i, ordered.data() + i, length);
  }
  return ordered;
}

// How far each lane's element is from the offset.
template <class T, int kIndex>
IntVec lane_offsets(Part<kIndex>) {
  return kSplitsSteps<T> ? 2 * lane_indices() + kIndex : lane_indices() + kIndex * kLanes;
}

template <class T>
IntVec lane_offsets(int64_t) {
  return lane_indices();
}

// `for_each_vector`, by steps if T is half precision.
template <class T>
[[gnu::always_inline]] inline void for_each_part(int64_t count, const auto& body) {
  if constexpr (Half<T>) {
    int64_t i = 0;
    for (; i + kHalfStep <= count; i += kHalfStep) body(i, Part<0>{}), body(i, Part<1>{});
#pragma GCC unroll 1
    for (; i < count; i += kLanes) body(i, std::min<int64_t>(kLanes, count - i));
  } else {
    for_each_vector(count, body);
  }
}

// `store_each`, likewise.
template <Ties kTies, class T>
[[gnu::always_inline]] inline void store_parts(T* y, int64_t count, const auto& value) {
  if constexpr (Half<T>) {
    const int64_t whole = count / kHalfStep * kHalfStep;
    const auto compute = [&](int64_t i) __attribute__((always_inline)) {
      return std::array<Vec, 2>{value(i, Part<0>{}), value(i, Part<1>{})};
    };
    for_each_step<T>(whole, compute,
                     [=](int64_t i, Vec first, Vec second) __attribute__((always_inline)) {
                       store_step<kTies>(y + i, first, second);
                     });
#pragma GCC unroll 1
    for (int64_t i = whole; i < count; i += kLanes) {
      const int64_t lanes = std::min<int64_t>(kLanes, count - i);
      store_narrow(y + i, value(i, lanes), lanes);
    }
  } else {
    store_each(y, count, value);
  }
}

}  // namespace sampan
