#include "cpu/conv/padded_layout.h"

#include "cpu/simd/simd.h"

namespace sampan {
namespace {

// This and the next may also write zeros after a row, up to the end of a vector.
void copy_rows(const Matrix source, float* target, int64_t row_size) {
  const int64_t whole = source.columns / kLanes * kLanes, rest = source.columns - whole;
  for (int64_t i = 0; i < source.rows; ++i, target += row_size) {
    const float* row = source.row(i);
    for (int64_t j = 0; j < whole; j += kLanes) store(target + j, load(row + j));
    if (rest) store(target + whole, load(row + whole, rest));
  }
}

// Sends the even and the odd columns to places that each have room for those zeros.
void split_rows(const Matrix source, float* evens, float* odds, int64_t row_size) {
  const int64_t whole = source.columns / (2 * kLanes) * kLanes, rest = source.columns - 2 * whole;
  const int64_t low = std::min<int64_t>(rest, kLanes);
  for (int64_t i = 0; i < source.rows; ++i, evens += row_size, odds += row_size) {
    const auto split = [&](int64_t j, Vec a, Vec b) {
      store(evens + j, alternate_lanes<0>(a, b));
      store(odds + j, alternate_lanes<1>(a, b));
    };
    const float* row = source.row(i);
    for (int64_t j = 0; j < whole; j += kLanes, row += 2 * kLanes) {
      split(j, load(row), load(row + kLanes));
    }
    if (rest) split(whole, load(row, low), load(row + low, rest - low));
  }
}

}  // namespace

PaddedLayout::PaddedLayout(const Correlation& problem, bool splits_columns)
    : problem_(problem),
      phases_(splits_columns ? std::min(problem.slides[2].stride, problem.extent(2)) : 1),
      row_size_(ceil_div(problem.extent(2), phases_)),
      slice_size_(problem.extent(1) * row_size_),
      phase_size_(problem.extent(0) * slice_size_ + kLanes),
      // An odd number of cache lines, so that channels do not compete for the same cache sets.
      plane_size_(round_up(phases_ * phase_size_, 16) | 16) {}

int64_t PaddedLayout::offset(int64_t depth, int64_t row, int64_t column) const {
  if (phases_ > 1) column = column % phases_ * phase_size_ + column / phases_;
  return depth * slice_size_ + row * row_size_ + column;
}

int64_t PaddedLayout::window_offset(int64_t depth, int64_t row, int64_t column) const {
  const auto& [d, h, w] = problem_.slides;
  return offset(depth * d.stride, row * h.stride, column * w.stride);
}

std::vector<int64_t> PaddedLayout::tap_offsets(const std::array<Slide, 3>& slides) const {
  const auto& [d, h, w] = slides;
  const auto along = [&](int axis, int64_t tap) {
    return problem_.slides[axis].before - slides[axis].before + tap * slides[axis].dilation;
  };
  const int64_t taps = d.taps * h.taps * w.taps;
  std::vector<int64_t> offsets(problem_.inputs() * taps);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    offsets[i] = i >= taps ? offsets[i - taps] + plane_size_
                           : offset(along(0, i / w.taps / h.taps), along(1, i / w.taps % h.taps),
                                    along(2, i % w.taps));
  }
  return offsets;
}

void PaddedLayout::clear_margins(float* plane, int64_t top) const {
  const int64_t before = problem_.slides[1].before - top * problem_.slides[1].stride;
  const int64_t first = std::clamp<int64_t>(before, 0, problem_.extent(1));
  const int64_t end = std::clamp(before + problem_.x.shape[3], first, problem_.extent(1));
  for (int64_t phase = 0; phase < phases_; ++phase, plane += phase_size_) {
    std::fill(plane, plane + first * row_size_, 0.0f);
    std::fill(plane + end * row_size_, plane + slice_size_, 0.0f);
  }
}

void PaddedLayout::fill(const float* channel, float* plane, int64_t top) const {
  // The padded positions that hold data.
  int64_t first[3], count[3];
  const int64_t* strides = problem_.x.strides.begin() + 2;
  for (int axis = 0; axis < 3; ++axis) {
    const Slide& slide = problem_.slides[axis];
    const int64_t before = slide.before - (axis == 1 ? top * slide.stride : 0);
    first[axis] = std::max<int64_t>(before, 0);
    count[axis] =
        std::min(before + problem_.x.shape[axis + 2], problem_.extent(axis)) - first[axis];
    if (count[axis] <= 0) return;
    channel += (first[axis] - before) * strides[axis];
  }
  for (int64_t depth = 0; depth < count[0]; ++depth) {
    const Matrix slice{channel + depth * strides[0], count[1], count[2], strides[1], strides[2]};
    const auto column = [&](int64_t j) {
      return plane + offset(first[0] + depth, first[1], first[2] + j);
    };
    if (strides[2] == 1 && phases_ == 1) {
      copy_rows(slice, column(0), row_size_);
    } else if (strides[2] == 1 && phases_ == 2) {
      split_rows(slice, column(0), column(1), row_size_);
    } else {
      for (int64_t j = 0; j < std::min(phases_, count[2]); ++j) {
        const Matrix phase{slice.data + j * strides[2], count[1], ceil_div(count[2] - j, phases_),
                           strides[1], phases_ * strides[2]};
        copy_matrix(phase, column(j), row_size_);
      }
    }
  }
}

}  // namespace sampan
