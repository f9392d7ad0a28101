// Moves elements between any two layouts.
#include "cpu/copy.h"

#include <algorithm>
#include <cstring>

#include "cpu/dtypes.h"
#include "cpu/rows.h"
#include "cpu/strided_loop.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// Short rows that lie close together are copied by columns, a band of them at a time.
constexpr int64_t kShortRow = 12, kBand = 128, kLongRow = 1024;

// The types that are shuffled in vectors: of four bytes, and of two, of which 128 bits are enough.
template <class T>
concept Shuffled = std::is_same_v<T, float> || std::is_same_v<T, uint16_t>;
template <class T>
constexpr int kWidth = sizeof(T) == 2 ? 8 : kLanes;

template <Shuffled T>
[[gnu::always_inline]] inline auto read(const T* source) {
  Vector<T, kWidth<T>> value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

[[gnu::always_inline]] inline void write(void* target, auto value) {
  std::memcpy(target, &value, sizeof value);
}

// Lane `i` is the lane `place(i)` of `a` followed by `b`.
template <class V, class Place>
[[gnu::always_inline]] inline V shuffle(V a, V b, Place) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> V {
    return __builtin_shufflevector(a, b, Place{}(kLane)...);
  }(std::make_integer_sequence<int, sizeof a / sizeof a[0]>{});
}

// The lanes of the lower or the upper halves of `a` and `b`, in turn.
template <int kUpper, class V>
[[gnu::always_inline]] inline V zip(V a, V b) {
  constexpr int kCount = sizeof a / sizeof a[0];
  return shuffle(a, b, [](int i) { return kUpper * kCount / 2 + i / 2 + i % 2 * kCount; });
}

using sampan::transpose_square;

[[gnu::always_inline]] inline void transpose_square(Vector<uint16_t, 8> (&rows)[8]) {
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    Vector<uint16_t, 8> zipped[8];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      zipped[2 * i] = zip<0>(rows[i], rows[i + 4]),
                 zipped[2 * i + 1] = zip<1>(rows[i], rows[i + 4]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) rows[i] = zipped[i];
  }
}

// Reverses a row, or takes every other element. Returns how many it has left for the caller.
template <Shuffled T>
inline int64_t shuffle_row(const T* from, int64_t from_step, T* to, int64_t length) {
  constexpr int kCount = kWidth<T>;
  int64_t i = 0;
  for (; from_step == -1 && i + kCount <= length; i += kCount) {
    const auto x = read(from - i - (kCount - 1));
    write(to + i, shuffle(x, x, [](int lane) { return kCount - 1 - lane; }));
  }
  // The second load starts early, so as not to read past the last element.
  for (; from_step == 2 && i + kCount <= length; i += kCount) {
    const auto a = read(from + 2 * i), b = read(from + 2 * i + kCount - 1);
    write(to + i, shuffle(a, b, [](int lane) { return 2 * lane + (2 * lane >= kCount); }));
  }
  return length - i;
}

template <class T>
void copy_row(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t length) {
  if (from_step == 1 && to_step == 1 && length * int64_t{sizeof(T)} >= kShortestCopy) {
    copy_bytes(from, to, length * sizeof(T));
  } else if (from_step == 0 && to_step == 1) {
    // Zeros are the common case, and memset has the processor's fastest way to write them.
    constexpr T kZero{};
    if (length >= kLongRow && std::memcmp(from, &kZero, sizeof(T)) == 0) {
      std::memset(to, 0, length * sizeof(T));
    } else {
      std::fill_n(to, length, T{*from});
    }
  } else {
    if constexpr (Shuffled<T>) {
      const int64_t done = to_step == 1 ? length - shuffle_row(from, from_step, to, length) : 0;
      from += done * from_step, to += done, length -= done;
    } else if (from_step == -1 && to_step == 1) {
      return void(std::reverse_copy(from + 1 - length, from + 1, to));
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i, from += from_step, to += to_step) *to = *from;
  }
}

// Sets to[row][column] = from[column][row].
template <class T>
void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                    int64_t columns) {
  if constexpr (Shuffled<T>) {
    constexpr int kCount = kWidth<T>;
    // The last vector in each direction overlaps its neighbour, so there are no ragged edges.
    // Pairs are common: complex numbers, rotary embeddings, and images at twice the size.
    if (columns == 2 && to_stride == 2 && rows >= kCount) {
      for (int64_t i = 0; i < rows; i += kCount) {
        const int64_t row = std::min(i, rows - kCount);
        const auto a = read(from + row), b = read(from + from_stride + row);
        write(to + 2 * row, zip<0>(a, b)), write(to + 2 * row + kCount, zip<1>(a, b));
      }
      return;
    }
    if constexpr (std::is_same_v<T, float>) {
      if (columns == 2 && to_stride == 2) {
        const Vec a = load(from, rows), b = load(from + from_stride, rows);
        store(to, zip<0>(a, b), std::min<int64_t>(2 * rows, kLanes));
        if (2 * rows > kLanes) store(to + kLanes, zip<1>(a, b), 2 * rows - kLanes);
        return;
      }
    }
    if (rows >= kCount && columns >= kCount) {
      for (int64_t i = 0; i < rows; i += kCount) {
        for (int64_t j = 0; j < columns; j += kCount) {
          const int64_t row = std::min(i, rows - kCount), column = std::min(j, columns - kCount);
          Vector<T, kCount> square[kCount];
#pragma GCC unroll 16
          for (int k = 0; k < kCount; ++k)
            square[k] = read(from + (column + k) * from_stride + row);
          transpose_square(square);
#pragma GCC unroll 16
          for (int k = 0; k < kCount; ++k) write(to + (row + k) * to_stride + column, square[k]);
        }
      }
      return;
    }
  }
  if (rows <= columns) {
    for (int64_t i = 0; i < rows; ++i)
      copy_row(from + i, from_stride, to + i * to_stride, 1, columns);
  } else {
    for (int64_t j = 0; j < columns; ++j)
      copy_row(from + j * from_stride, 1, to + j, to_stride, rows);
  }
}

// The source is dense along the loop's axis `down`, and the target along `across`.
template <class T>
void copy_transposed(const T* source, T* target, const StridedLoop<2>& loop, int down, int across) {
  // Two tiles fit in the first-level cache. A thin matrix gets longer ones.
  constexpr int64_t kSide = 64, kArea = kSide * kSide;
  const int64_t rows = loop.size(down), columns = loop.size(across);
  const int64_t from_stride = loop.strides(across)[0], to_stride = loop.strides(down)[1];
  const int64_t height = std::min(rows, kArea / std::min(columns, kSide));
  const int64_t width = std::min(columns, kArea / std::min(rows, kSide));
  // Rows that compete for a few sets of the cache are first copied side by side.
  const bool is_staged =
      from_stride * sizeof(T) % 1024 == 0 && std::min(height, width) >= kSide / 2;

  Dims shape, from_strides, to_strides;
  for (int axis = loop.rank() - 1; axis >= 0; --axis) {
    if (axis == down || axis == across) continue;
    shape.push_back(loop.size(axis));
    from_strides.push_back(loop.strides(axis)[0]);
    to_strides.push_back(loop.strides(axis)[1]);
  }
  const StridedLoop<2> matrices(shape, {from_strides, to_strides});
  const int64_t tiles_across = ceil_div(columns, width);
  const int64_t tiles = ceil_div(rows, height) * tiles_across;
  parallel_for(
      shape.product() * tiles, kMemoryGrain / (height * width), [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin; tile < end; ++tile) {
          const int64_t row = tile % tiles / tiles_across * height,
                        column = tile % tiles_across * width;
          const int64_t tall = std::min(height, rows - row),
                        wide = std::min(width, columns - column);
          matrices.run(tile / tiles, tile / tiles + 1, [&](const auto& offsets, int64_t) {
            const T* const from = source + offsets[0] + column * from_stride + row;
            alignas(kAlignment) T staged[kArea];
            if (is_staged)
              copy_dense_rows(from, from_stride * int64_t{sizeof(T)}, staged, tall * sizeof(T),
                              wide, tall * sizeof(T));
            transpose_tile(is_staged ? staged : from, is_staged ? tall : from_stride,
                           target + offsets[1] + row * to_stride + column, to_stride, tall, wide);
          });
        }
      });
}

// The loop's innermost axis along which the given array is dense, or -1.
int dense_axis(const StridedLoop<2>& loop, int array) {
  for (int axis = 0; axis < loop.rank(); ++axis) {
    if (loop.strides(axis)[array] == 1) return axis;
  }
  return -1;
}

template <class T>
void copy_elements(const Array& source, const Array& target) {
  const StridedLoop<2> loop(target.shape, {source.strides, target.strides});
  const T* from = source.data<T>();
  T* to = target.data<T>();
  const int64_t from_step = loop.strides(0)[0], to_step = loop.strides(0)[1];
  const int down = dense_axis(loop, 0), across = dense_axis(loop, 1);
  if (from_step != 0 && down >= 0 && across >= 0 && down != across) {
    return copy_transposed(from, to, loop, down, across);
  }
  const int64_t length = loop.size(0);
  if (loop.rank() < 2 || length >= kMemoryGrain) {
    return loop.run_parallel(kMemoryGrain, [&](const auto& offsets, int64_t count) {
      copy_row(from + offsets[0], from_step, to + offsets[1], to_step, count);
    });
  }
  const int64_t from_stride = loop.strides(1)[0], to_stride = loop.strides(1)[1];
  loop.over_rows().run_parallel(kMemoryGrain / length, [=](const auto& offsets, int64_t rows) {
    if (from_step == 1 && to_step == 1 && length * int64_t{sizeof(T)} >= kShortestCopy) {
      return copy_dense_rows(from + offsets[0], from_stride * int64_t{sizeof(T)}, to + offsets[1],
                             to_stride * int64_t{sizeof(T)}, rows, length * sizeof(T));
    }
    if (length < kShortRow && length < rows &&
        std::max(std::abs(from_stride), std::abs(to_stride)) * sizeof(T) <= 2 * kAlignment) {
      for (int64_t top = 0; top < rows; top += kBand) {
        for (int64_t column = 0; column < length; ++column) {
          copy_row(from + offsets[0] + top * from_stride + column * from_step, from_stride,
                   to + offsets[1] + top * to_stride + column * to_step, to_stride,
                   std::min(kBand, rows - top));
        }
      }
      return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      copy_row(from + offsets[0] + row * from_stride, from_step, to + offsets[1] + row * to_stride,
               to_step, length);
    }
  });
}

void copy_to_output(const Call& call) { copy(call.inputs[0], call.outputs[0]); }

void overwrite(const Call& call) {
  const Array &target = call.inputs[0], &value = call.inputs[1];
  // The value may be another view of the memory being written.
  const bool may_overlap =
      value.storage == target.storage || value.storage->lender || target.storage->lender;
  copy(may_overlap ? clone(value) : value, target);
}

void concat(const Call& call) {
  const int64_t axis = call.attributes.integer("axis");
  int64_t start = 0;
  for (const Array& part : call.inputs) {
    copy(part, call.outputs[0].narrowed(axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
}

void split(const Call& call) {
  const int64_t axis = call.attributes.integer("axis");
  int64_t start = 0;
  for (const Array& part : call.outputs) {
    copy(call.inputs[0].narrowed(axis, start, part.shape[axis]), part);
    start += part.shape[axis];
  }
}

const Registration kRegistrations[] = {
    {"clone", {copy_to_output, any_dtype}}, {"expand", {copy_to_output, any_dtype}},
    {"overwrite", {overwrite, any_dtype}},  {"concat", {concat, any_dtype}},
    {"split", {split, any_dtype}},          {"split_like", {split, any_dtype}},
};

}  // namespace

void copy(const Array& source, const Array& target) {
  if (target.numel() == 0) return;
  const Array spread = source.broadcast_to(target.shape);
  // Rows are fastest when they are written forward, and a transposition must also read forward.
  for (int axis = 0; axis < target.rank(); ++axis) {
    const bool is_backward = axis == target.rank() - 1
                                 ? target.strides[axis] < 0
                                 : spread.strides[axis] == -1 && target.strides[axis] != 1;
    if (!is_backward) continue;
    const auto reversed = [=](const Array& x) {
      Array view = x.shifted((x.shape[axis] - 1) * x.strides[axis]);
      return view.strides[axis] = -x.strides[axis], view;
    };
    return copy(reversed(spread), reversed(target));
  }
  visit_item_size(target.dtype, [&]<class T> { copy_elements<T>(spread, target); });
}

// As a function of its own, it keeps the sizes in registers across its stores.
[[gnu::noinline]] void copy_dense_rows(const void* from, int64_t from_stride, void* to,
                                       int64_t to_stride, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row) {
    copy_bytes(static_cast<const char*>(from) + row * from_stride,
               static_cast<char*>(to) + row * to_stride, length);
  }
}

void fill_zero(const Array& target) { copy(Array::shared_zeros({}, target.dtype), target); }

void transpose(const double* from, int64_t from_stride, double* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  transpose_tile(from, from_stride, to, to_stride, rows, columns);
}

void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  transpose_tile(from, from_stride, to, to_stride, rows, columns);
}

Array clone(const Array& array) {
  Array result = Array::empty(array.shape, array.dtype);
  copy(array, result);
  return result;
}

}  // namespace sampan
