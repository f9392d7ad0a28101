// Moves between images [samples, channels, *sizes] of T and their im2col matrix
// [channels, *taps, samples, *counts], so that a convolution and its gradients are matrix products.
// There are always three spatial axes.

struct Axis {
  Divisor size, taps, count, stride;
  Index before, dilation;
};

struct Geometry {
  Divisor samples, channels;
  Axis axes[3];
};

KERNEL im2col(const T* __restrict__ images, T* columns, Index total, Geometry geometry) {
  const Index i = thread_number();
  if (i >= total) return;
  Index rest = i, places[3];
  UNROLL for (int a = 2; a >= 0; --a) {
    const Axis& axis = geometry.axes[a];
    places[a] = axis.count.take(rest) * axis.stride.size - axis.before;
  }
  const Index sample = geometry.samples.take(rest);
  UNROLL for (int a = 2; a >= 0; --a) {
    places[a] += geometry.axes[a].taps.take(rest) * geometry.axes[a].dilation;
  }
  bool is_inside = true;
  rest += sample * geometry.channels.size;
  UNROLL for (int a = 0; a < 3; ++a) {
    is_inside = is_inside && places[a] >= 0 && places[a] < geometry.axes[a].size.size;
    rest = rest * geometry.axes[a].size.size + places[a];
  }
  columns[i] = is_inside ? images[rest] : T{};
}

// Returns the window whose `tap` reads `place`, or -1.
INLINE Index window_at(const Axis& axis, Index place, Index tap) {
  Index start = place + axis.before - tap * axis.dilation;
  return start >= 0 && axis.stride.take(start) == 0 && start < axis.count.size ? start : -1;
}

// Each element collects its own terms, which needs no atomics and so gives the same bits each time.
KERNEL col2im(const T* __restrict__ columns, T* images, Index total, Geometry geometry) {
  const Index i = thread_number();
  if (i >= total) return;
  const Axis &d = geometry.axes[0], &h = geometry.axes[1], &w = geometry.axes[2];
  Index sample = i;
  const Index column = w.size.take(sample), row = h.size.take(sample), slice = d.size.take(sample);
  const Index channel = geometry.channels.take(sample);
  Wide<T> sum = 0;
  for (Index p = 0; p < d.taps.size; ++p) {
    const Index z = window_at(d, slice, p);
    for (Index q = 0; z >= 0 && q < h.taps.size; ++q) {
      const Index y = window_at(h, row, q);
      for (Index r = 0; y >= 0 && r < w.taps.size; ++r) {
        const Index x = window_at(w, column, r);
        if (x < 0) continue;
        const Index tap = ((channel * d.taps.size + p) * h.taps.size + q) * w.taps.size + r;
        const Index plane = tap * geometry.samples.size + sample;
        sum += widen(columns[((plane * d.count.size + z) * h.count.size + y) * w.count.size + x]);
      }
    }
  }
  images[i] = narrow<T>(sum);
}
