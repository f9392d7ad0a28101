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

// Rows shorter than this are not worth a call to memcpy.
constexpr int64_t kShortRow = 12, kLongRow = 1024;

// Reverses a row, or takes every other element. Returns how many it has left for the caller.
inline int64_t shuffle_row(const float* from, int64_t from_step, float* to, int64_t length) {
  int64_t i = 0;
  for (; from_step == -1 && i + kLanes <= length; i += kLanes) {
    const Vec x = load(from - i - (kLanes - 1));
    store(to + i, [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> Vec {
      return __builtin_shufflevector(x, x, (kLanes - 1 - kLane)...);
    }(std::make_integer_sequence<int, kLanes>{}));
  }
  // The second load starts early, so as not to read past the last element.
  for (; from_step == 2 && i + kLanes <= length; i += kLanes) {
    const Vec a = load(from + 2 * i), b = load(from + 2 * i + kLanes - 1);
    store(to + i, [&]<int... kLane>(std::integer_sequence<int, kLane...>) -> Vec {
      return __builtin_shufflevector(a, b, (2 * kLane + (2 * kLane >= kLanes))...);
    }(std::make_integer_sequence<int, kLanes>{}));
  }
  return length - i;
}

template <class T>
void copy_row(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t length) {
  if (from_step == 1 && to_step == 1 && length >= kShortRow) {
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
    if constexpr (std::is_same_v<T, float>) {
      const int64_t done = to_step == 1 ? length - shuffle_row(from, from_step, to, length) : 0;
      from += done * from_step, to += done, length -= done;
    } else if (from_step == -1 && to_step == 1) {
      return void(std::reverse_copy(from + 1 - length, from + 1, to));
    }
    for (int64_t i = 0; i < length; ++i, from += from_step, to += to_step) *to = *from;
  }
}

// The sizes are in bytes. As a function of its own, it keeps them in registers across its stores.
[[gnu::noinline]] void copy_dense_rows(const void* from, int64_t from_stride, void* to,
                                       int64_t to_stride, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row) {
    copy_bytes(static_cast<const char*>(from) + row * from_stride,
               static_cast<char*>(to) + row * to_stride, length);
  }
}

// Sets to[row][column] = from[column][row].
template <class T>
void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                    int64_t columns) {
  if constexpr (std::is_same_v<T, float>) {
    // Pairs are common: complex numbers, rotary embeddings, and images at twice the size.
    if (columns == 2 && to_stride == 2) {
      return for_each_vector(rows, [=](int64_t i, int64_t lanes) {
        const Vec a = load(from + i, lanes), b = load(from + from_stride + i, lanes);
        store(to + 2 * i, interleave_lanes<0>(a, b), std::min<int64_t>(2 * lanes, kLanes));
        if (2 * lanes > kLanes)
          store(to + 2 * i + kLanes, interleave_lanes<1>(a, b), 2 * lanes - kLanes);
      });
    }
    if (rows >= kLanes && columns >= kLanes) {
      // The last square in each direction overlaps its neighbour, so there are no ragged edges.
      for (int64_t i = 0; i < rows; i += kLanes) {
        for (int64_t j = 0; j < columns; j += kLanes) {
          const int64_t row = std::min(i, rows - kLanes), column = std::min(j, columns - kLanes);
          Vec square[kLanes];
#pragma GCC unroll 16
          for (int k = 0; k < kLanes; ++k)
            square[k] = load(from + (column + k) * from_stride + row);
          transpose_square(square);
#pragma GCC unroll 16
          for (int k = 0; k < kLanes; ++k) store(to + (row + k) * to_stride + column, square[k]);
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
          matrices.run(tile / tiles, tile / tiles + 1, [&](const auto& offsets, int64_t) {
            transpose_tile(source + offsets[0] + column * from_stride + row, from_stride,
                           target + offsets[1] + row * to_stride + column, to_stride,
                           std::min(height, rows - row), std::min(width, columns - column));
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
    if (from_step == 1 && to_step == 1 && length >= kShortRow) {
      return copy_dense_rows(from + offsets[0], from_stride * int64_t{sizeof(T)}, to + offsets[1],
                             to_stride * int64_t{sizeof(T)}, rows, length * sizeof(T));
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
  // Rows are fastest when they are written forward.
  if (const int last = target.rank() - 1; last >= 0 && target.strides[last] < 0) {
    const auto reversed = [=](const Array& x) {
      Array view = x.shifted((x.shape[last] - 1) * x.strides[last]);
      return view.strides[last] = -x.strides[last], view;
    };
    return copy(reversed(spread), reversed(target));
  }
  visit_item_size(target.dtype, [&]<class T> { copy_elements<T>(spread, target); });
}

void fill_zero(const Array& target) { copy(Array::shared_zeros({}, target.dtype), target); }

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
