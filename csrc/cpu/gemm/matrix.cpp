#include "cpu/gemm/matrix.h"

#include "cpu/simd/vector_types.h"

namespace sampan {
namespace {

using Quad = float __attribute__((vector_size(16)));

// Joins four floats from each of `kCount` places, `step` apart.
template <int kCount>
[[gnu::always_inline]] inline auto load_quads(const float* source, int64_t step) {
  if constexpr (kCount == 1) {
    Quad quad;
    std::memcpy(&quad, source, sizeof quad);
    return quad;
  } else {
    const auto low = load_quads<kCount / 2>(source, step);
    const auto high = load_quads<kCount / 2>(source + kCount / 2 * step, step);
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      return __builtin_shufflevector(low, high, kLane...);
    }(std::make_integer_sequence<int, 4 * kCount>{});
  }
}

// Within each quad, takes two lanes of `a` and then two of `b`: the even or the odd ones.
template <int kOdd, class Quads, int... kLane>
Quads unzip_quads(Quads a, Quads b, std::integer_sequence<int, kLane...>) {
  return __builtin_shufflevector(
      a, b, (kLane / 4 * 4 + kLane % 2 * 2 + kOdd + kLane % 4 / 2 * sizeof...(kLane))...);
}

// Turns kWidth runs of four floats into four rows. Loading by quads leaves only the cheap
// shuffles, which stay inside 128 bits.
template <int kWidth>
[[gnu::always_inline]] inline void transpose_quads(const float* source, int64_t source_stride,
                                                   float* target, int64_t target_stride) {
  constexpr std::make_integer_sequence<int, kWidth> lanes;
  decltype(load_quads<kWidth / 4>(source, 0)) v[4];
  for (int i = 0; i < 4; ++i)
    v[i] = load_quads<kWidth / 4>(source + i * source_stride, 4 * source_stride);
  for (int odd = 0; odd < 2; ++odd) {
    const auto a = odd ? unzip_quads<1>(v[0], v[1], lanes) : unzip_quads<0>(v[0], v[1], lanes);
    const auto b = odd ? unzip_quads<1>(v[2], v[3], lanes) : unzip_quads<0>(v[2], v[3], lanes);
    const auto first = unzip_quads<0>(a, b, lanes), second = unzip_quads<1>(a, b, lanes);
    std::memcpy(target + odd * target_stride, &first, sizeof first);
    std::memcpy(target + (odd + 2) * target_stride, &second, sizeof second);
  }
}

// Calls `body(start)` on blocks that cover [0, size). The last may overlap the one before it.
template <class Body>
[[gnu::always_inline]] inline void for_each_block(int64_t size, int64_t block, const Body& body) {
  for (int64_t start = 0; start < size - block; start += block) body(start);
  body(size - block);
}

template <int kWidth = kLanes>
void copy_column_major(const Matrix source, float* target, int64_t row_stride) {
  if constexpr (kWidth > 4) {
    if (source.columns < kWidth) return copy_column_major<kWidth / 2>(source, target, row_stride);
  }
  const auto move = [&](int64_t i, int64_t j) __attribute__((always_inline)) {
    transpose_quads<kWidth>(source.data + i + j * source.column_stride, source.column_stride,
                            target + i * row_stride + j, row_stride);
  };
  // The inner loop runs along the side whose rows are far apart, so few of those are open at once.
  // A few rows that are an odd number of cache lines apart can all be open.
  const bool are_spread = source.rows <= 64 && row_stride % 32 == 16;
  if (row_stride > source.column_stride && !are_spread) {
    for_each_block(source.rows, 4, [&](int64_t i) {
      for_each_block(source.columns, kWidth, [&](int64_t j) { move(i, j); });
    });
  } else {
    for_each_block(source.columns, kWidth, [&](int64_t j) {
      for_each_block(source.rows, 4, [&](int64_t i) { move(i, j); });
    });
  }
}

void copy_row_major(const Matrix source, float* target, int64_t row_stride) {
  for (int64_t i = 0; i < source.rows; ++i, target += row_stride) {
    const float* row = source.row(i);
    for_each_block(source.columns, kLanes, [&](int64_t j) { store(target + j, load(row + j)); });
  }
}

// Rows that are shorter than a vector, or that skip every other element.
template <int kStep>
void copy_short_or_spaced(const Matrix source, float* target, int64_t row_stride) {
  for (int64_t i = 0; i < source.rows; ++i, target += row_stride) {
    for_each_vector(source.columns, [&](int64_t j, int64_t lanes) {
      const float* first = source.row(i) + kStep * j;
      const int64_t span = kStep * (lanes - 1) + 1, low = std::min<int64_t>(span, kLanes);
      const Vec a = load(first, low);
      store(target + j, kStep == 1 ? a : alternate_lanes<0>(a, load(first + low, span - low)),
            lanes);
    });
  }
}

// Whether `test`, which must hold of zeros, holds of every element.
bool all_of(const Matrix& x, const auto& test) {
  const int64_t lanes = x.column_stride == 1 ? kLanes : 1;
  for (int64_t i = 0; i < x.rows; ++i) {
    for (int64_t j = 0; j < x.columns; j += lanes) {
      const Vec values = load(x.row(i) + x.column_offset(j), std::min(lanes, x.columns - j));
      if (any(~test(values))) return false;
    }
  }
  return true;
}

}  // namespace

bool is_zero(const Matrix& x) {
  return all_of(x, [](Vec values) { return values == 0; });
}

bool is_finite(const Matrix& x) {
  return all_of(x, [](Vec values) { return abs(values) <= std::numeric_limits<float>::max(); });
}

void copy_matrix(const Matrix& source, float* target, int64_t row_stride) {
  if (source.columns >= 4) {
    if (source.column_stride == 1) {
      return (source.columns < kLanes ? copy_short_or_spaced<1> : copy_row_major)(source, target,
                                                                                  row_stride);
    }
    if (source.row_stride == 1 && source.rows >= 4) {
      return copy_column_major(source, target, row_stride);
    }
    if (source.column_stride == 2) return copy_short_or_spaced<2>(source, target, row_stride);
  }
  for (int64_t j = 0; j < source.columns; ++j) {
    const float* column = source.data + source.column_offset(j);
    for (int64_t i = 0; i < source.rows; ++i) {
      target[i * row_stride + j] = column[i * source.row_stride];
    }
  }
}

}  // namespace sampan
