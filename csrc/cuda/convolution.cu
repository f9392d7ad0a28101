// Moves between images [planes, *sizes] and their patches [planes, *taps, *counts], so that a
// convolution and its gradients are matrix products. There are always three spatial axes.
#include "common.h"

struct Axis {
  Index size, taps, count, stride, before, dilation;
};

struct Geometry {
  Axis axes[3];
};

KERNEL gather_patches(const float* images, float* patches, Index total, Geometry geometry) {
  FOR_EACH(i, total) {
    Index rest = i, places[3];
    for (int a = 2; a >= 0; --a) {
      const Axis& axis = geometry.axes[a];
      places[a] = rest % axis.count * axis.stride - axis.before, rest /= axis.count;
    }
    for (int a = 2; a >= 0; --a) {
      const Axis& axis = geometry.axes[a];
      places[a] += rest % axis.taps * axis.dilation, rest /= axis.taps;
    }
    bool is_inside = true;
    for (int a = 0; a < 3; ++a) {
      is_inside = is_inside && places[a] >= 0 && places[a] < geometry.axes[a].size;
      rest = rest * geometry.axes[a].size + places[a];
    }
    patches[i] = is_inside ? images[rest] : 0;
  }
}

// Returns the window whose `tap` reads `place`, or -1.
__device__ Index window_at(const Axis& axis, Index place, Index tap) {
  const Index start = place + axis.before - tap * axis.dilation;
  const bool exists = start >= 0 && start % axis.stride == 0 && start / axis.stride < axis.count;
  return exists ? start / axis.stride : -1;
}

// Each element collects its own terms, which needs no atomics and so gives the same bits each time.
KERNEL scatter_patches(const float* patches, float* images, Index total, Geometry geometry) {
  const Axis &d = geometry.axes[0], &h = geometry.axes[1], &w = geometry.axes[2];
  FOR_EACH(i, total) {
    const Index line = i / w.size, slice = line / h.size, plane = slice / d.size;
    float sum = 0;
    for (Index p = 0; p < d.taps; ++p) {
      const Index z = window_at(d, slice % d.size, p);
      for (Index q = 0; z >= 0 && q < h.taps; ++q) {
        const Index y = window_at(h, line % h.size, q);
        for (Index r = 0; y >= 0 && r < w.taps; ++r) {
          const Index x = window_at(w, i % w.size, r);
          const Index tap = ((plane * d.taps + p) * h.taps + q) * w.taps + r;
          if (x >= 0) sum += patches[((tap * d.count + z) * h.count + y) * w.count + x];
        }
      }
    }
    images[i] = sum;
  }
}
