// How convolution's matrix products are shared among threads.
#pragma once

#include <utility>

#include "cpu/gemm/gemm.h"
#include "cpu/simd/simd.h"
#include "runtime/dims.h"

namespace sampan {

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
  Range shifted(int64_t by) const { return {begin + by, end + by}; }

  // One of `count` nearly equal parts, which start at multiples of `unit` from `begin`.
  Range part(int64_t index, int64_t count, int64_t unit = 1) const {
    const int64_t units = ceil_div(size(), unit);
    return {begin + units * index / count * unit,
            std::min(end, begin + units * (index + 1) / count * unit)};
  }

  // Calls `body` on the fewest nearly equal parts that are no longer than `limit`.
  template <class Body>
  void in_chunks(int64_t limit, const Body& body) const {
    const int64_t count = ceil_div(size(), limit);
    for (int64_t i = 0; i < count; ++i) body(part(i, count));
  }
};

// Which part of an operand a thread has in its buffer, so that its next piece can use that again.
struct alignas(kAlignment) Held {
  int64_t part = -1;

  // Returns whether the buffer must be filled.
  bool replace(int64_t wanted) { return std::exchange(part, wanted) != wanted; }
};

// Cuts groups x windows x output channels into a task for each thread.
class Sharing {
 public:
  struct Task {
    int64_t group, window_part;
    Range windows, outputs;
  };

  // Windows may be counted in bundles that cannot be divided.
  Sharing(int64_t groups, int64_t windows, int64_t outputs, int64_t multiply_adds,
          int64_t bundle = 1)
      : groups_(groups), windows_(windows), outputs_(outputs) {
    threads_ = task_count(multiply_adds, kProductGrain);
    const int64_t parts = groups % threads_ == 0 || groups > 4 * threads_ ? 1 : threads_;
    // Threads that share the windows each handle all the filters, and the other way round. So
    // the more numerous are divided.
    output_parts_ =
        windows * bundle < 2 * outputs ? std::clamp<int64_t>(outputs / kUnit, 1, parts) : 1;
    window_parts_ = std::min(parts / output_parts_, windows);
  }

  int64_t window_parts() const { return window_parts_; }

  template <class Body>
  void run(const Body& body) const {
    const int64_t parts = window_parts_ * output_parts_, tasks = groups_ * parts;
    parallel_for(tasks, tasks / threads_, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t window_part = i % parts / output_parts_;
        body(Task{i / parts, window_part, Range{0, windows_}.part(window_part, window_parts_),
                  Range{0, outputs_}.part(i % output_parts_, output_parts_, kUnit)});
      }
    });
  }

 private:
  static constexpr int64_t kUnit = 2 * kLanes;

  int64_t groups_, windows_, outputs_, threads_, window_parts_, output_parts_;
};

// Calls `body(image, within, done)` for each image that `range` touches, when the images have
// `size` items each. `done` counts the items of `range` in earlier images.
template <class Body>
void for_each_image(Range range, int64_t size, const Body& body) {
  for (int64_t image = range.begin / size; image * size < range.end; ++image) {
    const int64_t start = image * size, begin = std::max(range.begin, start);
    body(image, Range{begin - start, std::min(range.end - start, size)}, begin - range.begin);
  }
}

// Adds to `total` the results that `count` other tasks left in `parts`, one after another.
inline void add_parts(const float* parts, int64_t count, int64_t size, float* total) {
  if (count == 0) return;
  parallel_for(size, kMemoryGrain, [&](int64_t begin, int64_t end) {
    for (int64_t part = 0; part < count; ++part) {
      for (int64_t i = begin; i < end; ++i) total[i] += parts[part * size + i];
    }
  });
}

inline bool all_finite(const float* values, int64_t count) {
  IntVec is_bad{};
  for_each_vector(count, [&](int64_t i, auto lanes) {
    const Vec zero = load(values + i, lanes) * 0.0f;
    is_bad |= zero != zero;
  });
  return sum_lanes(is_bad ? splat(1) : Vec{}) == 0;
}

}  // namespace sampan
