// Sums, products and extremes over any axes.
//
// Each run of adjacent reduced axes is one pass over an [outer, length, inner] array. A long axis
// is cut into pieces of a fixed size, whose results are reduced in turn. That bounds the rounding
// error by the logarithm of the length, and gives threads work that does not depend on their
// number.
#include <algorithm>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/elementwise/named_loop.h"
#include "cpu/simd/vector_math.h"

namespace sampan {
namespace {

// Each combines single elements or vectors.
struct Sum {
  template <class T>
  static constexpr T kIdentity = 0;
  auto operator()(auto a, auto b) const { return a + b; }
};

struct Product {
  template <class T>
  static constexpr T kIdentity = 1;
  auto operator()(auto a, auto b) const { return a * b; }
};

template <bool kIsMax>
struct Extreme {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kIdentity =
      Limits::has_infinity ? (kIsMax ? -Limits::infinity() : Limits::infinity())
                           : (kIsMax ? Limits::min() : Limits::max());
  auto operator()(Simd auto a, Simd auto b) const {
    return kIsMax ? max_or_nan(a, b) : min_or_nan(a, b);
  }
  auto operator()(Number auto a, Number auto b) const { return (kIsMax ? a > b : a < b) ? a : b; }
};

using Max = Extreme<true>;
using Min = Extreme<false>;

// The lengths of a piece, when it is dense and when it is a stack of rows. In both, a float32
// accumulator takes 32 additions at the most.
constexpr int64_t kDensePiece = 32 * 8 * kLanes, kStackedPiece = 32 * 8;
// Columns reduced together, whose accumulators stay in the first-level cache.
constexpr int64_t kStrip = 1024;

// The loops that combine elements of one dtype into results of another.
struct Reducer {
  DType result;
  // Reduces each of `rows` adjacent rows.
  void (*dense)(const void* x, int64_t rows, int64_t length, void* out);
  // Reduces each of the first `columns` columns.
  void (*stacked)(const void* x, int64_t rows, int64_t stride, int64_t columns, void* out);
  // For reducing its own results.
  const Reducer* next;
};

// For floating point, where the order of the operations is ours to fix.
template <class Combine, class Source, class T>
struct VectorLoops {
  using V = Vector<T>;
  static constexpr int kWidth = kLanesOf<T>;
  static constexpr T kIdentity = Combine::template kIdentity<T>;
  static constexpr Combine combine{};

  // Combines `kCount` vectors that are `stride` apart, as a balanced tree.
  template <int kCount>
  [[gnu::always_inline]] static V tree(const Source* x, int64_t stride) {
    if constexpr (kCount == 1) {
      return load(x);
    } else {
      return combine(tree<kCount / 2>(x, stride),
                     tree<kCount / 2>(x + kCount / 2 * stride, stride));
    }
  }

  template <int kDistance = kWidth / 2>
  static T fold(V x) {
    x = combine(x, [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      return __builtin_shufflevector(x, x, (kLane ^ kDistance)...);
    }(std::make_integer_sequence<int, kWidth>{}));
    if constexpr (kDistance > 1) return fold<kDistance / 2>(x);
    return x[0];
  }

  // Does that to kLanes rows at once, in the same order, with a row in each lane.
  static Vec fold_short_rows(const Source* x, int64_t length) {
    Vec columns[kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) columns[i] = load(x + i * length);
    transpose_square(columns);
#pragma GCC unroll 4
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
#pragma GCC unroll 8
      for (int i = 0; i < distance; ++i) {
        if (i + distance < length) columns[i] = combine(columns[i], columns[i + distance]);
      }
    }
    return combine(splat(kIdentity), columns[0]);
  }

  static void dense(const void* source, int64_t rows, int64_t length, void* out) {
    const Source* x = static_cast<const Source*>(source);
    int64_t row = 0;
    if constexpr (std::is_same_v<V, Vec>) {
      // Each load reads on into the next rows, so the last rows are left to the loop below.
      for (; length < kLanes && (rows - row - kLanes + 1) * length >= kLanes;
           row += kLanes, x += kLanes * length) {
        store(static_cast<T*>(out) + row, fold_short_rows(x, length));
      }
    }
    for (; row < rows; ++row, x += length) {
      V total = splat<V>(kIdentity);
      int64_t at = 0;
      for (; at + 8 * kWidth <= length; at += 8 * kWidth) {
        total = combine(total, tree<8>(x + at, kWidth));
      }
      for (; at + kWidth <= length; at += kWidth) total = combine(total, load(x + at));
      if (at < length) total = combine(total, load(x + at, length - at, kIdentity));
      static_cast<T*>(out)[row] = fold(total);
    }
  }

  [[gnu::noinline]] static void stacked(const void* source, int64_t rows, int64_t stride,
                                        int64_t columns, void* out) {
    if (rows == kStackedPiece && stride < 2 * kWidth) {
      // Narrow rows waste most of a vector, so kWidth of them are first read as one.
      T wide[2 * kWidth * kWidth];
      stacked(source, rows / kWidth, stride * kWidth, stride * kWidth, wide);
      return VectorLoops<Combine, T, T>::stacked(wide, kWidth, stride, stride, out);
    }
    const Source* x = static_cast<const Source*>(source);
    const int64_t whole = columns / kWidth, rest = columns % kWidth;
    V totals[kStrip / kWidth];
    std::fill_n(totals, ceil_div(columns, kWidth), splat<V>(kIdentity));
    const auto take = [&]<int kRows>() {
      for (; rows >= kRows; rows -= kRows, x += kRows * stride) {
        for (int64_t i = 0; i < whole; ++i) {
          totals[i] = combine(totals[i], tree<kRows>(x + i * kWidth, stride));
        }
        if (rest == 0) continue;
        V part = splat<V>(kIdentity);
#pragma GCC unroll 1
        for (int row = 0; row < kRows; ++row) {
          part = combine(part, load(x + row * stride + whole * kWidth, rest));
        }
        totals[whole] = combine(totals[whole], part);
      }
    };
    take.template operator()<8>();
    take.template operator()<1>();
    std::memcpy(out, totals, columns * sizeof(T));
  }
};

// For integers, which the compiler may reorder and so can vectorize, and for products.
template <class Combine, class Source, class T>
struct ScalarLoops {
  static T value(Source x) {
    if constexpr (std::is_same_v<Source, Boolean>) {
      return x != Boolean{};
    } else {
      return x;
    }
  }

  static void dense(const void* source, int64_t rows, int64_t length, void* out) {
    const Source* x = static_cast<const Source*>(source);
    for (int64_t row = 0; row < rows; ++row, x += length) {
      T total = Combine::template kIdentity<T>;
      for (int64_t i = 0; i < length; ++i) total = Combine{}(total, value(x[i]));
      static_cast<T*>(out)[row] = total;
    }
  }

  static void stacked(const void* source, int64_t rows, int64_t stride, int64_t columns,
                      void* out) {
    const Source* x = static_cast<const Source*>(source);
    T* __restrict totals = static_cast<T*>(out);
    std::fill_n(totals, columns, Combine::template kIdentity<T>);
    for (int64_t row = 0; row < rows; ++row, x += stride) {
      for (int64_t i = 0; i < columns; ++i) totals[i] = Combine{}(totals[i], value(x[i]));
    }
  }
};

template <class Combine, class Source, class T>
struct Reducers {
  using Loops =
      std::conditional_t<std::is_integral_v<T> || std::is_same_v<Combine, Product>,
                         ScalarLoops<Combine, Source, T>, VectorLoops<Combine, Source, T>>;
  // Bytes are only ever booleans here.
  static constexpr Reducer kOwn{sizeof(T) == 1 ? DType::kBool : kDTypeOf<T>, Loops::dense,
                                Loops::stacked, &Reducers<Combine, T, T>::kOwn};
};

template <class Combine, class Source, class T = Source>
const Reducer* reducer() {
  return &Reducers<Combine, Source, T>::kOwn;
}

// Null for a dtype that is left to the body.
template <class Combine>
const Reducer* find_reducer(DType dtype) {
  constexpr bool kIsSum = std::is_same_v<Combine, Sum>;
  if constexpr (std::is_same_v<Combine, Product>) {
    if (dtype == DType::kFloat32) return reducer<Product, float, double>();
    return dtype == DType::kFloat64 ? reducer<Product, double>() : nullptr;
  } else {
    using Long = std::conditional_t<kIsSum, uint64_t, int64_t>;
    switch (dtype) {
      case DType::kBool:
        if constexpr (kIsSum)
          return reducer<Sum, Boolean, Long>();
        else
          return reducer<Combine, uint8_t>();
      case DType::kInt32:
        return reducer<Combine, int32_t, std::conditional_t<kIsSum, Long, int32_t>>();
      case DType::kInt64:
        return reducer<Combine, Long>();
      case DType::kFloat16:
        return reducer<Combine, Float16, float>();
      case DType::kBFloat16:
        return reducer<Combine, BFloat16, float>();
      case DType::kFloat32:
        return reducer<Combine, float>();
      case DType::kFloat64:
        return reducer<Combine, double>();
      default:
        return nullptr;
    }
  }
}

// Reduces the middle axis of `x`, taken as a contiguous [outer, length, inner] array.
void reduce_middle(const Reducer& reducer, const Array& x, int64_t outer, int64_t length,
                   int64_t inner, const Array& out) {
  const int64_t piece = std::min(length, inner == 1 ? kDensePiece : kStackedPiece);
  const int64_t pieces = ceil_div(length, piece);
  const Array partial = pieces > 1 ? Array::empty({outer, pieces, inner}, out.dtype) : Array{};
  const auto at = [](const Array& array, int64_t index) {
    return array.data<char>() + index * item_size(array.dtype);
  };
  const Array& results = partial ? partial : out;

  const int64_t strips = ceil_div(inner, kStrip), width = round_up(ceil_div(inner, strips), kLanes);
  const int64_t grain = 2 * kMemoryGrain / (piece * std::min(inner, width));
  parallel_for(outer * pieces * strips, grain, [&](int64_t begin, int64_t end) {
    if (inner == 1 && pieces == 1) {
      // The divisions below would cost more than a short row does.
      return reducer.dense(at(x, begin * length), end - begin, length, at(results, begin));
    }
    for (int64_t task = begin; task < end; ++task) {
      const int64_t result = task / strips, column = task % strips * width;
      const int64_t first = result % pieces * piece, count = std::min(piece, length - first);
      const void* source = at(x, (result / pieces * length + first) * inner + column);
      if (inner == 1) {
        reducer.dense(source, 1, count, at(results, result));
      } else {
        reducer.stacked(source, count, inner, std::min(width, inner - column),
                        at(results, result * inner + column));
      }
    }
  });
  if (partial) reduce_middle(*reducer.next, partial, outer, pieces, inner, out);
}

// Reduces `x` to the shape `kept`, which has a 1 for each reduced axis. The result has the
// reducer's dtype, and lies in `out` if that has it too.
template <class Combine>
Array reduce(const Array& x, const Dims& kept, const Array& out = {}) {
  const Reducer* reducer = find_reducer<Combine>(x.dtype);
  const DType dtype = reducer->result;
  const Array result = out && out.dtype == dtype ? *out.reshaped(kept) : Array::empty(kept, dtype);
  if (x.shape == kept) return cast(x, result), result;
  // A transposed view is reduced where it lies, so that only the result is transposed.
  for (int axis = 0; !x.is_contiguous() && axis < x.rank(); ++axis) {
    for (int later = axis + 1; later < x.rank(); ++later) {
      if (x.shape[axis] == 1 || x.shape[later] == 1 || x.strides[axis] <= 0 ||
          x.strides[axis] >= x.strides[later])
        continue;
      copy(reduce<Combine>(x.swapped(axis, later), result.swapped(axis, later).shape),
           result.swapped(axis, later));
      return result;
    }
  }
  for (Array current = contiguous(x);; reducer = reducer->next) {
    // The longest run goes first, since it leaves the least for the other passes.
    const Dims& shape = current.shape;
    int first = 0, last = 0;
    for (int start = 0; start < shape.size(); ++start) {
      int stop = start;
      while (stop < shape.size() && kept[stop] == 1) ++stop;
      if (shape.product(start, stop) > shape.product(first, last)) first = start, last = stop;
    }
    Dims remaining = shape;
    for (int axis = first; axis < last; ++axis) remaining[axis] = 1;
    const bool is_final = remaining == kept;
    Array next = is_final ? result : Array::empty(remaining, dtype);
    reduce_middle(*reducer, current, shape.product(0, first), shape.product(first, last),
                  shape.product(last, shape.size()), next);
    if (is_final) return result;
    current = std::move(next);
  }
}

template <class Combine>
void reduce_into(const Array& x, const Dims& kept, const Array& out) {
  const Array result = reduce<Combine>(x, kept, out);
  if (result.dtype != out.dtype) cast(result, out);
}

Dims kept_shape(const Call& call) {
  Dims kept = call.inputs[0].shape;
  for (int64_t axis : call.attributes.integers("axes")) kept[axis] = 1;
  return kept;
}

template <class Combine>
void reduce_axes(const Call& call) {
  reduce_into<Combine>(call.inputs[0], kept_shape(call), call.outputs[0]);
}

template <class Combine>
bool can_reduce(const Call& call) {
  return find_reducer<Combine>(call.inputs[0].dtype);
}

bool reduces_booleans(const Call& call) { return call.inputs[0].dtype == DType::kBool; }

void mean(const Call& call) {
  const Array total = reduce<Sum>(call.inputs[0], kept_shape(call), call.outputs[0]);
  const int64_t count = call.inputs[0].numel() / total.numel();
  map<1, Floats>({&total, 1}, *call.outputs[0].reshaped(total.shape),
                 [=]<class V>(V x) { return x / splat<V>(count); });
}

// `shape` with ones in front, up to `rank`.
Dims with_rank(const Dims& shape, int rank) {
  Dims padded = Dims::filled(rank - shape.size(), 1);
  for (int64_t size : shape) padded.push_back(size);
  return padded;
}

void sum_like(const Call& call) {
  const Array &x = call.inputs[0], &out = call.outputs[0];
  reduce_into<Sum>(x, with_rank(out.shape, x.rank()), out);
}

// The rank is at least 1.
Dims broadcast_shape(std::span<const Array> arrays) {
  int rank = 1;
  for (const Array& array : arrays) rank = std::max(rank, array.rank());
  Dims shape = Dims::filled(rank, 1);
  for (const Array& array : arrays) {
    const Dims own = with_rank(array.shape, rank);
    for (int axis = 0; axis < rank; ++axis) shape[axis] = std::max(shape[axis], own[axis]);
  }
  return shape;
}

// Sums each tile of the op's result while that is in the cache. A tile is a band along one axis,
// with all of the later axes.
void sum_map_like(const Call& call) {
  const MapLoop loop = find_named_loop(call);
  if (!loop) throw BadData{};
  const auto given = call.inputs.first(call.inputs.size() - 1);
  const Dims shape = broadcast_shape(given), kept = with_rank(call.outputs[0].shape, shape.size());
  int axis = 0;
  while (shape.product(axis + 1, shape.size()) > kMemoryGrain) ++axis;
  const int64_t height = kMemoryGrain / shape.product(axis + 1, shape.size());
  const int64_t bands = ceil_div(shape[axis], height);
  const bool sums_bands = kept[axis] == 1;

  Dims parts = kept;
  for (int before = 0; before < axis; ++before) parts[before] = shape[before];
  if (sums_bands) parts[axis] = bands;
  const Array out = *call.outputs[0].reshaped(kept);
  const Array partial = parts == kept ? out : Array::empty(parts);

  parallel_for(shape.product(0, axis) * bands, 1, [&](int64_t task, int64_t end) {
    const Array buffer = Array::empty({kMemoryGrain});
    std::array<Array, kMaxMapInputs> inputs;
    for (; task < end; ++task) {
      const auto cut = [&](Array x, int64_t start, int64_t length) {
        int64_t offset = start * x.strides[axis];
        x.shape[axis] = length;
        for (int64_t at = axis - 1, rest = task / bands; at >= 0; rest /= shape[at--]) {
          offset += rest % shape[at] * x.strides[at];
          x.shape[at] = 1;
        }
        x.address = x.data() + offset;
        return x;
      };
      const int64_t band = task % bands, top = band * height;
      const int64_t rows = std::min(height, shape[axis] - top);
      for (size_t i = 0; i < given.size(); ++i)
        inputs[i] = cut(given[i].broadcast_to(shape), top, rows);
      Array tile = Array::describe(inputs[0].shape, buffer.dtype);
      tile.storage = buffer.storage, tile.address = buffer.address;
      for_each_block({inputs.data(), given.size()}, tile, kMemoryGrain, loop, &tile);
      const Array sums = sums_bands ? cut(partial, band, 1) : cut(partial, top, rows);
      reduce<Sum>(tile, sums.shape, sums);
    }
  });
  if (parts != kept) reduce<Sum>(partial, kept, out);
}

// The body deals with zeros.
void prod_grad(const Call& call) {
  const Array& x = call.inputs[1];
  Dims kept = x.shape;
  for (int64_t axis : call.attributes.integers("axes")) kept[axis] = 1;
  const std::array inputs{*contiguous(call.inputs[0]).reshaped(kept), x,
                          *contiguous(call.inputs[2]).reshaped(kept)};
  map<3>(inputs, call.outputs[0], [](Vec grad, Vec factor, Vec out) {
    if (any(factor == 0)) throw BadData{};
    return grad * out / factor;
  });
}

void logsumexp(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  const Dims kept = kept_shape(call);
  const Array peak = reduce<Max>(x, kept), powers = Array::empty(x.shape, peak.dtype);
  constexpr auto shift = []<class V>(V largest) {
    return abs(largest) < kInfinity ? largest : V{};
  };
  map<2, Floats, kComputeGrain>(std::array{x, peak}, powers,
                                [=](auto value, auto top) { return exp(value - shift(top)); });
  map<2, Floats, kComputeGrain>(std::array{reduce<Sum>(powers, kept), peak},
                                *call.outputs[0].reshaped(kept),
                                [=](auto total, auto top) { return log(total) + shift(top); });
}

const Registration kRegistrations[] = {
    {"sum", {reduce_axes<Sum>, can_reduce<Sum>}},
    {"prod", {reduce_axes<Product>, can_reduce<Product>}},
    {"prod_grad", {prod_grad, Float32::all_operands}},
    {"max", {reduce_axes<Max>, can_reduce<Max>}},
    {"min", {reduce_axes<Min>, can_reduce<Min>}},
    {"any", {reduce_axes<Max>, reduces_booleans}},
    {"all", {reduce_axes<Min>, reduces_booleans}},
    {"mean", {mean, Floats::first_input}},
    {"sum_like", {sum_like, Floats::first_input}},
    {"sum_map_like", {sum_map_like, has_named_loop}},
    {"logsumexp", {logsumexp, Floats::first_input}},
};

}  // namespace
}  // namespace sampan
