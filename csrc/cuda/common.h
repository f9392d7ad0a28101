// What the CUDA kernels share. NVRTC has no standard headers, and the tests also run these sources
// on the host. Python puts a kernel's types and constants between this header and its source.
//
// Every parameter, and every field of one, takes eight bytes, so Python need not know of padding.
#pragma once

using Index = long long;
using Word = unsigned long long;

// The threads of a block. launcher.py has the same number.
constexpr int kThreads = 256;

#define KERNEL extern "C" __global__ void __launch_bounds__(kThreads, 4)
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

INLINE Index thread_number() { return Index{blockIdx.x} * kThreads + threadIdx.x; }

// Elements are stored in their own type, and narrower floats are computed on as float.

struct Half {
  unsigned short bits;
};

struct BFloat16 {
  unsigned short bits;
};

template <class T>
INLINE T widen(T value) {
  return value;
}

INLINE float widen(BFloat16 value) { return __uint_as_float(unsigned{value.bits} << 16); }

#ifdef __CUDA_ARCH__
INLINE float from_half_bits(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE unsigned short to_half_bits(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

INLINE float widen(Half value) { return from_half_bits(value.bits); }

// With kMantissa of 3 it has no infinity, and one NaN of each sign.
template <int kMantissa>
struct Float8 {
  static constexpr int kBias = kMantissa == 3 ? 7 : 15, kDropped = 23 - kMantissa;
  static constexpr unsigned kNan = 0x7F, kOverflow = kMantissa == 3 ? kNan : 0x7C;
  static constexpr unsigned kRebias = (127 - kBias) << kMantissa;
  static constexpr float kSubnormalsInOne = 1 << (kBias - 1 + kMantissa);

  unsigned char bits;

  INLINE static Float8 from(float value) {
    const unsigned whole = __float_as_uint(value), size = whole & 0x7FFFFFFF;
    const unsigned tie = (1 << (kDropped - 1)) - 1 + (size >> kDropped & 1);
    const float steps = fabs(value) * kSubnormalsInOne;
    unsigned code = steps < (1 << kMantissa) ? static_cast<unsigned>(rint(steps))
                                             : ((size + tie) >> kDropped) - kRebias;
    code = value != value ? kNan : code < kOverflow ? code : kOverflow - 1;  // It saturates.
    return {static_cast<unsigned char>(code | whole >> 31 << 7)};
  }
};

template <int kMantissa>
INLINE float widen(Float8<kMantissa> value) {
  using Type = Float8<kMantissa>;
  const unsigned code = value.bits & 0x7F, special = code == 0x7C ? 0x7F800000 : 0x7FC00000;
  const float size = code < (1 << kMantissa) ? code / Type::kSubnormalsInOne
                     : code >= Type::kOverflow
                         ? __uint_as_float(special)
                         : __uint_as_float((code + Type::kRebias) << Type::kDropped);
  return value.bits & 0x80 ? -size : size;
}

template <class T>
using Wide = decltype(widen(T{}));

template <class A, class B>
constexpr bool kIsSame = false;
template <class A>
constexpr bool kIsSame<A, A> = true;
template <class T>
constexpr bool kIsFloating = kIsSame<Wide<T>, float> || kIsSame<T, double>;

template <class T, class From>
INLINE T narrow(From value) {
  if constexpr (kIsSame<T, Half>) {
    return {to_half_bits(static_cast<float>(value))};
  } else if constexpr (kIsSame<T, BFloat16>) {
    const float single = static_cast<float>(value);
    const unsigned bits = __float_as_uint(single);
    const unsigned rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;  // Ties go to even.
    return {static_cast<unsigned short>(single != single ? 0x7FC0 : rounded)};
  } else if constexpr (kIsFloating<T> && sizeof(T) == 1) {
    return T::from(static_cast<float>(value));
  } else if constexpr (kIsFloating<From> && sizeof(T) < sizeof(int) && !kIsSame<T, bool>) {
    return static_cast<T>(static_cast<int>(value));  // It wraps, as on the CPU.
  } else {
    return static_cast<T>(value);
  }
}

// Neighboring elements, which one instruction loads or stores.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T of[kCount];
};

template <int kCount, class T>
INLINE Pack<T, kCount> load_pack(const T* source) {
  return *reinterpret_cast<const Pack<T, kCount>*>(source);
}

template <int kCount, class T>
INLINE void store_pack(T* target, const Pack<T, kCount>& pack) {
  *reinterpret_cast<Pack<T, kCount>*>(target) = pack;
}

// One number: on the device, or else passed by value.
template <class T>
struct Scalar {
  const T* address;
  T value;
  INLINE Wide<T> get() const { return widen(address ? *address : value); }
};

// Divides what is not negative by multiplying (Granlund and Montgomery, 1994).
struct Divisor {
  Index size;
  Word multiplier;
  Index shift;

  INLINE Index quotient(Index n) const {
    return static_cast<Index>((__umul64hi(n, multiplier) + n) >> shift);
  }
  // Returns the remainder, and leaves the quotient in `n`.
  INLINE Index take(Index& n) const {
    const Index whole = n;
    n = quotient(whole);
    return whole - n * size;
  }
};

INLINE float infinity() { return __uint_as_float(0x7f800000); }

// These give NaN if either is.
template <class T>
INLINE T larger(T a, T b) {
  return a != a || a > b ? a : b;
}

template <class T>
INLINE T smaller(T a, T b) {
  return a != a || a < b ? a : b;
}

// Raising now would make the host wait for the device, so a kernel that meets bad data leaves a
// record for the next read of a value. faults.py words each kind.
struct Faults {
  enum Kind { kNone, kIndex, kDivision, kBounds };

  Index* record;

  INLINE bool require(bool holds, Kind kind, Index value = 0, Index low = 0, Index end = 0) const {
    if (!holds) record[0] = kind, record[1] = value, record[2] = low, record[3] = end;
    return holds;
  }
  INLINE bool is_in_range(Index index, Index low, Index end) const {
    return require(index >= low && index < end, kIndex, index, low, end);
  }
};
