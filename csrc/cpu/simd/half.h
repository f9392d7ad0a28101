// float16 and bfloat16, which are widened to float32 on load and rounded to even on store.
#pragma once

#include "cpu/simd/vector_types.h"

namespace sampan {

enum class Float16 : uint16_t {};
enum class BFloat16 : uint16_t {};

template <class T>
concept Half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

namespace detail {

using Words = Vector<uint32_t>;
using HalfWords = Vector<uint16_t, kLanes>;

inline Words zero_extended(HalfWords bits) {
#if defined(__AVX512F__)
  return std::bit_cast<Words>(_mm512_maskz_cvtepu16_epi32(0xffff, std::bit_cast<__m256i>(bits)));
#elif defined(__AVX2__)
  return std::bit_cast<Words>(_mm256_cvtepu16_epi32(std::bit_cast<__m128i>(bits)));
#else
  return __builtin_convertvector(bits, Words);
#endif
}

inline HalfWords upper_halves(Words words) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  const __m256i bits = std::bit_cast<__m256i>(words >> 16);
  return std::bit_cast<HalfWords>(
      _mm_packus_epi32(_mm256_castsi256_si128(bits), _mm256_extracti128_si256(bits, 1)));
#else
  return __builtin_convertvector(words >> 16, HalfWords);
#endif
}

inline Vec widen(HalfWords bits, BFloat16) { return std::bit_cast<Vec>(zero_extended(bits) << 16); }

inline HalfWords narrow(Vec x, BFloat16) {
  const Words bits = std::bit_cast<Words>(x);
  // A NaN becomes all ones, which is one too. Rounding could carry its payload into the sign.
  return upper_halves((bits + 0x7fff + (bits >> 16 & 1)) | std::bit_cast<Words>(x != x));
}

inline Vec widen(HalfWords bits, Float16) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, std::bit_cast<__m256i>(bits));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(std::bit_cast<__m128i>(bits));
#else
  const Words words = zero_extended(bits), fields = (words & 0x7fff) << 13;
  // The product moves the exponent's bias from 15 to 127, and normalizes subnormals.
  const Vec scaled = std::bit_cast<Vec>(fields) * 0x1p112f;
  const Vec magnitude = scaled < 0x1p16f ? scaled : std::bit_cast<Vec>(fields | 0x7f800000);
  return with_sign_of(std::bit_cast<Vec>(words << 16), magnitude);
#endif
}

inline HalfWords narrow(Vec x, Float16) {
#if defined(__AVX512F__)
  return std::bit_cast<HalfWords>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__F16C__)
  return std::bit_cast<HalfWords>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#else
  const Vec size = min(splat(0x1p16f), abs(x));
  const Words bits = std::bit_cast<Words>(size);
  const Words normal = (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  // The last bit of 0.5 is worth as much as the least subnormal.
  const Words subnormal = std::bit_cast<Words>(size + 0.5f) - std::bit_cast<uint32_t>(0.5f);
  const Words magnitude = x != x ? splat<Words>(0x7e00) : size < 0x1p-14f ? subnormal : normal;
  return upper_halves(magnitude << 16 | (std::bit_cast<Words>(x) & 0x80000000));
#endif
}

}  // namespace detail

template <Half T>
[[gnu::always_inline]] inline Vec load(const T* source, int64_t count = kLanes, float fill = 0) {
  detail::HalfWords bits{};
  if (count == kLanes) {
    std::memcpy(&bits, source, sizeof bits);
    return detail::widen(bits, T{});
  }
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) bits[lane] = static_cast<uint16_t>(source[lane]);
  }
  return lane_indices() < static_cast<int32_t>(count) ? detail::widen(bits, T{}) : splat(fill);
}

template <Half T>
[[gnu::always_inline]] inline void store(T* target, Vec value, int64_t count = kLanes) {
  const detail::HalfWords bits = detail::narrow(value, T{});
  if (count == kLanes) return void(std::memcpy(target, &bits, sizeof bits));
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) target[lane] = static_cast<T>(bits[lane]);
  }
}

}  // namespace sampan
