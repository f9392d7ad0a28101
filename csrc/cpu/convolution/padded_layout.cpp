#include "cpu/convolution/padded_layout.h"

#include "cpu/simd.h"

namespace sampan {
namespace {

Vec even_lanes(Vec a, Vec b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (2 * kLane)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

// Copies elements that are `step` apart. It may also write zeros up to the end of a vector.
[[gnu::always_inline]] inline void gather_row(const float* source, int64_t step, int64_t count,
                                              float* target) {
  if (step == 1) {
    for_each_vector(count,
                    [&](int64_t i, auto lanes) { store(target + i, load(source + i, lanes)); });
  } else if (step == 2) {
    int64_t left = 2 * count - 1;
    for (; left > 2 * kLanes; left -= 2 * kLanes, source += 2 * kLanes, target += kLanes) {
      store(target, even_lanes(load(source), load(source + kLanes)));
    }
    store(target, left > kLanes ? even_lanes(load(source), load(source + kLanes, left - kLanes))
                                : even_lanes(load(source, left), Vec{}));
  } else {
    for (int64_t i = 0; i < count; ++i) target[i] = source[i * step];
  }
}

}  // namespace

PaddedLayout::PaddedLayout(const Correlation& problem, bool splits_columns)
    : problem_(problem),
      phases_(splits_columns ? std::min(problem.slides[2].stride, problem.extent(2)) : 1),
      phase_size_(ceil_div(problem.extent(2), phases_)),
      row_size_(phases_ * phase_size_),
      slice_size_(problem.extent(1) * row_size_),
      // An odd number of cache lines, so that channels do not compete for the same cache sets.
      plane_size_(round_up(problem.extent(0) * slice_size_ + kLanes, 16) | 16) {}

int64_t PaddedLayout::offset(int64_t depth, int64_t row, int64_t column) const {
  if (phases_ > 1) column = column % phases_ * phase_size_ + column / phases_;
  return depth * slice_size_ + row * row_size_ + column;
}

int64_t PaddedLayout::window_offset(int64_t depth, int64_t row, int64_t column) const {
  const auto& [d, h, w] = problem_.slides;
  return offset(depth * d.stride, row * h.stride, column * w.stride);
}

std::vector<int64_t> PaddedLayout::tap_offsets() const {
  const auto& [d, h, w] = problem_.slides;
  const int64_t taps = problem_.taps();
  std::vector<int64_t> offsets(problem_.patch_size());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    offsets[i] = i >= taps ? offsets[i - taps] + plane_size_
                           : offset(i / w.taps / h.taps * d.dilation,
                                    i / w.taps % h.taps * h.dilation, i % w.taps * w.dilation);
  }
  return offsets;
}

void PaddedLayout::fill(const float* channel, float* plane) const {
  // The padded positions that hold data.
  int64_t first[3], last[3];
  const int64_t* strides = problem_.x.strides.begin() + 2;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t before = problem_.slides[axis].before;
    first[axis] = std::max<int64_t>(before, 0);
    last[axis] = std::min(before + problem_.x.shape[axis + 2], problem_.extent(axis));
    channel -= before * strides[axis];
  }
  const int64_t phases = phases_, step = phases * strides[2];
  const int64_t begin = first[2] / phases, begin_phase = first[2] % phases;
  const int64_t end = last[2] / phases, end_phase = last[2] % phases;
  // In the order of the addresses, so that the zeros after one run never land on an earlier one.
  for (int64_t depth = first[0]; depth < last[0]; ++depth) {
    for (int64_t row = first[1]; row < last[1]; ++row) {
      const float* source = channel + depth * strides[0] + row * strides[1];
      float* target = plane + offset(depth, row, 0);
      for (int64_t phase = 0; phase < phases; ++phase, target += phase_size_) {
        const int64_t from = begin + (phase < begin_phase), to = end + (phase < end_phase);
        if (from >= to) continue;
        gather_row(source + phase * strides[2] + from * step, step, to - from, target + from);
      }
    }
  }
}

}  // namespace sampan
