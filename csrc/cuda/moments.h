// A group's statistics. They are stored as three rows: the means, what rounding took from those,
// and the variances.

struct Moments {
  float mean, rest, scale;

  INLINE static Moments load(const float* rows, Index count, Index group, float epsilon) {
    return {rows[group], rows[count + group], 1 / sqrtf(rows[2 * count + group] + epsilon)};
  }
  INLINE float standardized(float x) const { return (x - mean - rest) * scale; }
};
