// Pools planes of three spatial axes, with a thread for each window.
#include "common.h"

// A `span` of 0 means adaptive windows.
struct Axis {
  Index size, count, span, stride, before;
};

struct Geometry {
  Axis axes[3];
};

class Window {
 public:
  __device__ Window(const Geometry& geometry, Index number) : axes_(geometry.axes) {
    for (int a = 2; a >= 0; --a) {
      const Axis& axis = axes_[a];
      const Index n = number % axis.count, limit = axis.size + axis.before;
      const Index begin = axis.span ? n * axis.stride - axis.before : n * axis.size / axis.count;
      const Index whole =
          axis.span ? begin + axis.span : ((n + 1) * axis.size - 1) / axis.count + 1;
      const Index end = whole < limit ? whole : limit;
      first_[a] = begin > 0 ? begin : 0, last_[a] = end < axis.size ? end : axis.size;
      padded_ *= end > begin ? end - begin : 1;
      inside_ *= last_[a] > first_[a] ? last_[a] - first_[a] : 1;
      number /= axis.count;
    }
    plane = number * axes_[0].size * axes_[1].size * axes_[2].size;
  }

  // Calls `visit` with each element's place in the plane.
  template <class Visit>
  __device__ void each(Visit visit) const {
    for (Index z = first_[0]; z < last_[0]; ++z) {
      for (Index y = first_[1]; y < last_[1]; ++y) {
        for (Index x = first_[2]; x < last_[2]; ++x)
          visit((z * axes_[1].size + y) * axes_[2].size + x);
      }
    }
  }

  __device__ float divisor(float given, bool is_exclusive) const {
    return given != 0 ? given : is_exclusive ? inside_ : padded_;
  }

  Index plane;  // Where the plane starts.

 private:
  const Axis* axes_;
  Index first_[3], last_[3], padded_ = 1, inside_ = 1;
};

KERNEL max_pool(const float* x, float* maxima, int* places, Index total, Geometry geometry) {
  FOR_EACH(i, total) {
    const Window window(geometry, i);
    float best = -infinity();
    Index found = -1;
    window.each([&](Index place) {
      const float value = x[window.plane + place];
      if (found < 0 || (best == best && !(value <= best))) best = value, found = place;
    });
    maxima[i] = best, places[i] = static_cast<int>(found);
  }
}

KERNEL unpool(const float* values, const int* places, float* x, Index* fault, Index total,
              Index windows, Index size) {
  FOR_EACH(i, total) {
    if (places[i] != -1 && is_in_range(places[i], size, fault)) {
      atomicAdd(x + i / windows * size + places[i], values[i]);
    }
  }
}

KERNEL avg_pool(const float* x, float* y, Index total, Geometry geometry, Index is_exclusive,
                float divisor) {
  FOR_EACH(i, total) {
    const Window window(geometry, i);
    double sum = 0;
    window.each([&](Index place) { sum += x[window.plane + place]; });
    y[i] = static_cast<float>(sum) / window.divisor(divisor, is_exclusive);
  }
}

KERNEL avg_pool_grad(const float* dy, float* dx, Index total, Geometry geometry, Index is_exclusive,
                     float divisor) {
  FOR_EACH(i, total) {
    const Window window(geometry, i);
    const float share = dy[i] / window.divisor(divisor, is_exclusive);
    window.each([&](Index place) { atomicAdd(dx + window.plane + place, share); });
  }
}
