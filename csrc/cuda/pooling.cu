// Pools planes of T with three spatial axes. Python keeps positions along an axis within an int.

// A `span` of 0 means adaptive windows.
struct Axis {
  Divisor size, count, stride;
  Index span, before;
};

struct Geometry {
  Axis axes[3];
};

// The elements of a window along one axis.
struct Range {
  int first, end, padded;

  INLINE Range() {}
  INLINE Range(const Axis& axis, int n) {
    const int size = axis.size.size, limit = size + axis.before;
    const int begin =
        axis.span ? n * axis.stride.size - axis.before : axis.count.quotient(n * size);
    const int whole = axis.span ? begin + axis.span : axis.count.quotient((n + 1) * size - 1) + 1;
    const int stop = smaller(whole, limit);
    first = larger(begin, 0), end = smaller(stop, size), padded = larger(stop - begin, 1);
  }
  INLINE float length(bool is_exclusive) const {
    return is_exclusive ? larger(end - first, 1) : padded;
  }
};

struct Window {
  Range ranges[3];
  Index plane;  // Where it starts.
  int height, width;

  INLINE Window(const Geometry& geometry, Index number) {
    UNROLL for (int a = 2; a >= 0; --a) {
      ranges[a] = Range(geometry.axes[a], geometry.axes[a].count.take(number));
    }
    height = geometry.axes[1].size.size, width = geometry.axes[2].size.size;
    plane = number * geometry.axes[0].size.size * height * width;
  }

  // Calls `visit` with each element's place in the plane.
  template <class Visit>
  INLINE void each(Visit visit) const {
    for (int z = ranges[0].first; z < ranges[0].end; ++z) {
      for (int y = ranges[1].first; y < ranges[1].end; ++y) {
        for (int x = ranges[2].first; x < ranges[2].end; ++x) visit((z * height + y) * width + x);
      }
    }
  }
};

// One of `maxima` and `places` is null.
KERNEL max_pool(const T* __restrict__ x, T* maxima, int* places, Index total, Geometry geometry) {
  const Index i = thread_number();
  if (i >= total) return;
  const Window window(geometry, i);
  float best = -infinity();
  int found = -1;
  window.each([&](int place) {
    const float value = widen(x[window.plane + place]);
    if (found < 0 || (best == best && !(value <= best))) best = value, found = place;
  });
  if (maxima) maxima[i] = narrow<T>(best);
  if (places) places[i] = found;
}

KERNEL avg_pool(const T* __restrict__ x, T* y, Index total, Geometry geometry, Index is_exclusive,
                double divisor) {
  const Index i = thread_number();
  if (i >= total) return;
  const Window window(geometry, i);
  // Kahan's summation, since a window may be large.
  float sum = 0, lost = 0, size = 1;
  window.each([&](int place) {
    const float term = widen(x[window.plane + place]) - lost, next = sum + term;
    lost = isfinite(next) ? next - sum - term : 0, sum = next;
  });
  UNROLL for (int a = 0; a < 3; ++a) size *= window.ranges[a].length(is_exclusive);
  y[i] = narrow<T>(sum / (divisor != 0 ? static_cast<float>(divisor) : size));
}

// Each element collects from the windows that hold it, which needs no atomics.
KERNEL avg_pool_grad(const T* __restrict__ dy, T* dx, Index total, Geometry geometry,
                     Index is_exclusive, double divisor) {
  const Index i = thread_number();
  if (i >= total) return;
  Index plane = i;
  int first[3], end[3];
  UNROLL for (int a = 2; a >= 0; --a) {
    const Axis& axis = geometry.axes[a];
    const Index place = axis.size.take(plane), count = axis.count.size;
    if (axis.span) {
      const Index past = place + axis.before - axis.span;
      first[a] = past < 0 ? 0 : axis.stride.quotient(past) + 1;
      end[a] = smaller(axis.stride.quotient(place + axis.before) + 1, count);
    } else {
      first[a] = axis.size.quotient(place * count);
      end[a] = axis.size.quotient((place + 1) * count - 1) + 1;
    }
  }
  const Axis &d = geometry.axes[0], &h = geometry.axes[1], &w = geometry.axes[2];
  float sum = 0;
  for (int z = first[0]; z < end[0]; ++z) {
    for (int y = first[1]; y < end[1]; ++y) {
      const float area = Range(d, z).length(is_exclusive) * Range(h, y).length(is_exclusive);
      const T* row = dy + ((plane * d.count.size + z) * h.count.size + y) * w.count.size;
      for (int x = first[2]; x < end[2]; ++x) {
        const float size = area * Range(w, x).length(is_exclusive);
        sum += widen(row[x]) / (divisor != 0 ? static_cast<float>(divisor) : size);
      }
    }
  }
  dx[i] = narrow<T>(sum);
}
