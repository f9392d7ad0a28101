#include "cpu/gemm/epilogue.h"

#include "cpu/simd/normal_distribution.h"

namespace sampan {

void Epilogue::apply(float* values, int64_t rows, int64_t row_stride, int64_t columns) const {
  // A product goes down a strip at a time, so this is where its next residuals are.
  const int64_t ahead = rows * row_stride;
  if (row_stride == columns) columns *= std::exchange(rows, 1);
  const Epilogue self = *this;  // A local copy, which the stores cannot alias.
  const bool is_costly = kind_ >= kGelu;
  for (int64_t i = 0; i < rows && (self.residual_ || !is_costly); ++i) {
    float* const row = values + i * row_stride;
    const float* addend = self.residual_ ? self.residual_ + (row - self.result_) : nullptr;
    for_each_vector(columns, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
      Vec sums[] = {load(row + j, lanes)};
      if (addend) {
        __builtin_prefetch(addend + ahead + j);
        sums[0] += load(addend + j, lanes);
      }
      if (!is_costly) self.activate(sums);
      store(row + j, sums[0], lanes);
    });
  }
  if (kind_ == kGelu) apply_gelu(values, rows, row_stride, columns);
  if (kind_ == kOther) apply_loop(values, rows, row_stride, columns);
}

// Four vectors at a time hide one another's latency. A strip's rows may be only two vectors long.
void Epilogue::apply_gelu(float* values, int64_t rows, int64_t row_stride, int64_t columns) const {
  constexpr int kCount = 4;
  const float scale = scale_, shift = shift_;
  for (int64_t row = 0, column = 0; row < rows;) {
    float* places[kCount];
    int64_t lanes[kCount];
    Vec x[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      lanes[i] = row < rows ? std::min<int64_t>(kLanes, columns - column) : 0;
      places[i] = row < rows ? values + row * row_stride + column : values;
      x[i] = load(places[i], lanes[i]);
      if ((column += kLanes) >= columns) column = 0, ++row;
    }
    gelu_together(x);
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) store(places[i], x[i] * scale + shift, lanes[i]);
  }
}

// The loop takes all the short rows of a strip at once, but can write only adjacent ones.
void Epilogue::apply_loop(float* values, int64_t rows, int64_t row_stride, int64_t columns) const {
  constexpr int64_t kTile = 1024;
  alignas(kAlignment) float tile[kTile];
  const float scale = scale_, shift = shift_;
  for (int64_t left = 0; left < columns; left += kTile) {
    const int64_t width = std::min(kTile, columns - left);
    const int64_t height = rows * width <= kTile ? rows : 1;
    for (int64_t top = 0; top < rows; top += height) {
      float* const first = values + top * row_stride + left;
      const MapBlock block{{{{first, row_stride, false}}}, tile, height, width};
      activation_(block, &block);  // The function has no state, so any address serves.
      for (int64_t i = 0; i < height; ++i) {
        for_each_vector(width, [&](int64_t j, auto lanes) {
          store(first + i * row_stride + j, load(tile + i * width + j, lanes) * scale + shift,
                lanes);
        });
      }
    }
  }
}

}  // namespace sampan
