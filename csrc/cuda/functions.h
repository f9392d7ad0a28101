// Functions that the expressions of elementwise kernels call.

template <class T>
INLINE T sigmoid(T x) {
  return 1 / (1 + exp(-x));
}

template <class T>
INLINE bool is_negative(T x) {
  return Index{x} < 0;
}

template <class T>
INLINE T clipped(T x, T low, T high, const Faults& faults) {
  faults.require(!(low > high), Faults::kBounds);
  return smaller(larger(x, low), high);
}

// It has the sign of `y`, as in Python.
template <class T>
INLINE T floor_remainder(T x, T y, const Faults& faults) {
  if constexpr (kIsFloating<T>) {
    const T rest = fmod(x, y);
    return rest == 0 ? copysign(T{0}, y) : (rest < 0) != (y < 0) ? rest + y : rest;
  } else {
    // The most negative number over -1 would overflow.
    if (!faults.require(y != 0, Faults::kDivision) || Index{y} == -1) return 0;
    const T rest = x % y;
    return rest != 0 && is_negative(rest) != is_negative(y) ? rest + y : rest;
  }
}

template <class T>
INLINE T floor_quotient(T x, T y, const Faults& faults) {
  if constexpr (kIsFloating<T>) {
    if (y == 0) return x / y;
    const T rest = fmod(x, y);
    const T whole = rint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0));
    return whole == 0 ? copysign(T{0}, x / y) : whole;
  } else {
    if (!faults.require(y != 0, Faults::kDivision)) return 0;
    if (Index{y} == -1) return static_cast<T>(0 - static_cast<Word>(x));
    return x / y - (x % y != 0 && is_negative(x) != is_negative(y));
  }
}

// Random bits are a function of a key and a position, so threads share no state.

// SplitMix64's output function (Steele, Lea and Flood, 2014).
constexpr Word kGoldenGamma = 0x9E3779B97F4A7C15;
INLINE Word mix64(Word z) {
  z += kGoldenGamma;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

// MurmurHash3's finalizer.
INLINE unsigned mix32(unsigned h) {
  h = (h ^ h >> 16) * 0x85EBCA6B;
  h = (h ^ h >> 13) * 0xC2B2AE35;
  return h ^ h >> 16;
}

INLINE Word seed_of(Index first, Index second) { return mix64(mix64(first) ^ second); }

INLINE Word random_bits(Word seed, Index position) {
  return mix64(seed ^ mix64(position * kGoldenGamma));
}

// In [0, 1).
template <class T>
INLINE T unit_uniform(Word bits) {
  if constexpr (kIsSame<T, double>) return (bits >> 11) * 0x1p-53;
  return static_cast<unsigned>(bits >> 40) * 0x1p-24f;
}

// Box and Muller, 1958. The radius takes all 64 bits, so the tails reach beyond nine deviations.
template <class T>
INLINE T unit_normal(Word seed, Index position) {
  const T rest = (static_cast<T>(random_bits(seed, 2 * position)) + 1) * T{0x1p-64};
  const T turns = unit_uniform<T>(random_bits(seed, 2 * position + 1));
  return sqrt(-2 * log(rest)) * cos(static_cast<T>(6.283185307179586) * turns);
}

// The same choice as that of the op's body.
INLINE bool dropout_keeps(Word seed, Index position, Index threshold) {
  const unsigned first = mix32(static_cast<unsigned>(position) + static_cast<unsigned>(seed));
  return mix32(first ^ static_cast<unsigned>(seed >> 32)) >> 8 >= static_cast<unsigned>(threshold);
}
