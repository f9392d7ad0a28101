// Winograd's F(2x2, 3x3), as in Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks" (2015): a tile of 2x2 outputs takes 16 multiplications for each channel, not 36.
//
// Larger tiles save more, but lose a digit of accuracy. This one only adds and halves, so it is
// as accurate as the plain sum, and exact on small integers. Channels lie along the vectors.
#pragma once

#include <optional>

#include "cpu/gemm/gemm.h"
#include "cpu/simd/simd.h"
#include "runtime/allocator.h"

namespace sampan::winograd {

// The side of a transformed tile, and its elements. Each has a matrix product of its own.
inline constexpr int kSide = 4, kPoints = kSide * kSide;
inline constexpr int kTaps = 9;
// Input channels whose taps are transposed together.
inline constexpr int64_t kFilterBatch = 8;

template <size_t kSize>
using Line = std::array<Vec, kSize>;

// The paper's matrices B^T, G and A^T, and the transposes of the last two.
inline Line<4> from_input(Line<4> d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}
inline Line<4> from_filter(Line<3> g) {
  return {g[0], (g[0] + g[2] + g[1]) * 0.5f, (g[0] + g[2] - g[1]) * 0.5f, g[2]};
}
inline Line<2> to_output(Line<4> m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }
inline Line<4> from_output(Line<2> y) { return {y[0], y[0] + y[1], y[0] - y[1], -y[1]}; }
inline Line<3> to_filter(Line<4> u) {
  return {u[0] + (u[1] + u[2]) * 0.5f, (u[1] - u[2]) * 0.5f, (u[1] + u[2]) * 0.5f + u[3]};
}

// Applies `kMap` to the rows of the square that `read(i, j)` gives, and then to its columns, which
// go to `write(j, column)`.
template <size_t kFrom, size_t kTo, auto kMap>
[[gnu::always_inline]] inline void map_square(const auto& read, const auto& write) {
  using Source = std::array<decltype(read(0, 0)), kFrom>;
  Source columns[kTo];
#pragma GCC unroll 6
  for (size_t i = 0; i < kFrom; ++i) {
    Source row;
#pragma GCC unroll 6
    for (size_t j = 0; j < kFrom; ++j) row[j] = read(i, j);
    const auto mapped = kMap(row);
#pragma GCC unroll 6
    for (size_t j = 0; j < kTo; ++j) columns[j][i] = mapped[j];
  }
#pragma GCC unroll 6
  for (size_t j = 0; j < kTo; ++j) write(j, kMap(columns[j]));
}

// A square of vectors in memory.
struct Square {
  float* data;
  int64_t row_stride, column_stride;

  float* at(size_t i, size_t j) const { return data + i * row_stride + j * column_stride; }
};

// Applies `map` to the rows and then the columns of a square, for each vector of `width` channels.
// Returns zeros, with a NaN among them if any result is not finite. The transforms subtract
// neighbours, so they turn an infinity into NaN, and their callers must then give up.
template <size_t kFrom, size_t kTo, class Source = Square, class Target = Square>
[[gnu::always_inline]] inline Vec transform(Line<kTo> (*map)(Line<kFrom>), const Source source,
                                            const Target target, int64_t width) {
  Vec zeros{};
  for (int64_t lane = 0; lane < width; lane += kLanes) {
    Line<kFrom> columns[kTo];
#pragma GCC unroll 4
    for (size_t i = 0; i < kFrom; ++i) {
      Line<kFrom> row;
      for (size_t j = 0; j < kFrom; ++j) row[j] = load(source.at(i, j) + lane);
      const Line<kTo> mapped = map(row);
      for (size_t j = 0; j < kTo; ++j) columns[j][i] = mapped[j];
    }
#pragma GCC unroll 4
    for (size_t j = 0; j < kTo; ++j) {
      const Line<kTo> mapped = map(columns[j]);
      for (size_t i = 0; i < kTo; ++i) {
        store(target.at(i, j) + lane, mapped[i]);
        zeros += mapped[i] * 0.0f;
      }
    }
  }
  return zeros;
}

// A matrix for each point, with rows of whole vectors.
class Transformed {
 public:
  // It has memory of its own, unless it is given `floats(rows, columns)` at `memory`.
  Transformed(int64_t rows, int64_t columns, float* memory = nullptr)
      : pitch_(round_up(columns, kLanes)),
        size_(floats(rows, columns) / kPoints),
        memory_(memory ? memory : owned_.emplace(kPoints * size_).data()) {}

  // The spare cache line keeps the points from competing for the same cache sets.
  static int64_t floats(int64_t rows, int64_t columns) {
    return kPoints * (round_up(rows * round_up(columns, kLanes), 16) | 16);
  }

  Square square(int64_t row) const { return {&memory_[row * pitch_], kSide * size_, size_}; }
  Product product(int point) const { return {&memory_[point * size_], pitch_}; }
  Matrix matrix(int point, int64_t rows, int64_t columns) const {
    return {product(point).data, rows, columns, pitch_};
  }

 private:
  int64_t pitch_, size_;
  std::optional<Scratch<>> owned_;
  float* memory_;
};

}  // namespace sampan::winograd
