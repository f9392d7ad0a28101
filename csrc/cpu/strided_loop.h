#pragma once

#include <array>
#include <cstdint>

#include "runtime/array.h"
#include "runtime/parallel.h"

namespace sampan {

// Walks N arrays of one shape together, a row at a time. Axes that are evenly spaced in every
// array merge first, so contiguous arrays make a single row.
template <size_t N>
class StridedLoop {
 public:
  using Offsets = std::array<int64_t, N>;

  StridedLoop(const Dims& shape, const std::array<Dims, N>& strides) {
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      bool merges = rank_ > 0;
      for (size_t i = 0; merges && i < N; ++i) {
        merges = strides[i][axis] == strides_[rank_ - 1][i] * sizes_[rank_ - 1];
      }
      if (merges) {
        sizes_[rank_ - 1] *= shape[axis];
        continue;
      }
      for (size_t i = 0; i < N; ++i) strides_[rank_][i] = strides[i][axis];
      sizes_[rank_++] = shape[axis];
    }
    count_ = shape.product();
  }

  // Merged axes are numbered from the innermost, along which rows run.
  int rank() const { return rank_; }
  int64_t size(int axis) const { return sizes_[axis]; }
  const Offsets& strides(int axis) const { return strides_[axis]; }

  // The loop over the rows' first elements. One of its rows is a stack of this one's.
  StridedLoop over_rows() const {
    StridedLoop outer = *this;
    outer.count_ /= sizes_[0];
    outer.rank_ = std::max(rank_ - 1, 0);
    outer.sizes_[0] = 1;
    for (int axis = 1; axis < rank_; ++axis) {
      outer.sizes_[axis - 1] = sizes_[axis];
      outer.strides_[axis - 1] = strides_[axis];
    }
    return outer;
  }

  // Calls `row(offsets, length)` for the elements numbered [begin, end).
  template <class Row>
  void run(int64_t begin, int64_t end, const Row& row) const {
    int64_t position[kMaxRank] = {};
    Offsets offsets{};
    const auto move = [&](int axis, int64_t steps) {
      position[axis] += steps;
      for (size_t i = 0; i < N; ++i) offsets[i] += steps * strides_[axis][i];
    };
    for (int64_t axis = 0, rest = begin; rest > 0; rest /= sizes_[axis++]) {
      move(axis, rest % sizes_[axis]);
    }
    while (begin < end) {
      const int64_t length = std::min(sizes_[0] - position[0], end - begin);
      row(offsets, length);
      begin += length;
      move(0, -position[0]);
      for (int axis = 1; axis < rank_; ++axis) {
        move(axis, 1);
        if (position[axis] < sizes_[axis]) break;
        move(axis, -sizes_[axis]);
      }
    }
  }

  // The same over all elements, with at least `grain` to a thread.
  template <class Row>
  void run_parallel(int64_t grain, const Row& row) const {
    parallel_for(count_, grain, [&](int64_t begin, int64_t end) { run(begin, end, row); });
  }

 private:
  int rank_ = 0;
  int64_t count_;
  int64_t sizes_[kMaxRank] = {1};
  Offsets strides_[kMaxRank] = {};
};

}  // namespace sampan
