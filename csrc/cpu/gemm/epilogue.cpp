#include "cpu/gemm/epilogue.h"

namespace sampan {

void Epilogue::apply(float* values, int64_t rows, int64_t row_stride, int64_t columns) const {
  // A product goes down a strip at a time, so this is where its next residuals are.
  const int64_t ahead = rows * row_stride;
  if (row_stride == columns) columns *= std::exchange(rows, 1);
  if (kind_ == kOther) return apply_by_loop(values, rows, row_stride, columns);
  const Epilogue self = *this;  // A local copy, which the stores cannot alias.
  for (int64_t i = 0; i < rows; ++i, values += row_stride) {
    const float* addend = self.residual_ ? self.residual_ + (values - self.result_) : nullptr;
    for_each_vector(columns, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
      Vec sums[] = {load(values + j, lanes)};
      if (addend) {
        __builtin_prefetch(addend + ahead + j);
        sums[0] += load(addend + j, lanes);
      }
      self.activate(sums);
      store(values + j, sums[0], lanes);
    });
  }
}

// A strip's rows may be only two vectors long. They are gathered, so that the loop starts once.
void Epilogue::apply_by_loop(float* values, int64_t rows, int64_t row_stride,
                             int64_t columns) const {
  constexpr int64_t kTile = 1024;
  alignas(kAlignment) float tile[kTile];
  const Epilogue self = *this;
  for (int64_t left = 0; left < columns; left += kTile) {
    const int64_t width = std::min(kTile, columns - left);
    const int64_t height = rows * (width + kLanes) <= kTile ? rows : 1;
    for (int64_t top = 0; top < rows; top += height) {
      const auto for_each_place = [&](const auto& body) __attribute__((always_inline)) {
        float* gathered = tile;
        for (int64_t i = top; i < top + height; ++i) {
          for_each_vector(width, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
            body(values + i * row_stride + left + j, gathered, lanes);
            gathered += kLanes;
          });
        }
        return gathered - tile;
      };
      // The spare lanes hold 1, at which no function is slow or fails.
      const int64_t count = for_each_place([&](float* value, float* gathered, auto lanes) {
        Vec sum = load(value, lanes, 1.0f);
        if (self.residual_) sum += load(self.residual_ + (value - self.result_), lanes);
        store(gathered, sum);
      });
      const MapBlock block{{{{tile, 0, false}}}, tile, 1, count};
      activation_(block, &block);  // The function has no state, so any address serves.
      for_each_place([&](float* value, float* gathered, auto lanes) {
        const Vec sum = load(gathered);
        store(value, self.is_affine_ ? sum * self.scale_ + self.shift_ : sum, lanes);
      });
    }
  }
}

}  // namespace sampan
