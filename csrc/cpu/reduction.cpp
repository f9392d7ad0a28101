// Sums and extremes over any axes.
//
// Each run of adjacent reduced axes is one pass over an [outer, length, inner] array. A long axis
// is cut into pieces of a fixed size, whose results are reduced in turn. That bounds the rounding
// error by the logarithm of the length, and gives threads work that does not depend on their
// number.
#include <algorithm>

#include "cpu/copy.h"
#include "cpu/simd/vector_math.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

struct Sum {
  static constexpr float kIdentity = 0;
  Vec operator()(Vec a, Vec b) const { return a + b; }
};

struct Max {
  static constexpr float kIdentity = -kInfinity;
  Vec operator()(Vec a, Vec b) const { return max_or_nan(a, b); }
};

struct Min {
  static constexpr float kIdentity = kInfinity;
  Vec operator()(Vec a, Vec b) const { return min_or_nan(a, b); }
};

// The lengths of a piece, when it is dense and when it is a stack of rows. In both, an accumulator
// takes 32 additions at the most.
constexpr int64_t kDensePiece = 32 * 8 * kLanes, kStackedPiece = 32 * 8;
// Columns reduced together, whose accumulators stay in the first-level cache.
constexpr int64_t kStrip = 1024;

// Combines `kCount` vectors that are `stride` apart, as a balanced tree.
template <class Combine, int kCount>
[[gnu::always_inline]] inline Vec tree(const float* x, int64_t stride, int64_t lanes) {
  if constexpr (kCount == 1) {
    return load(x, lanes);
  } else {
    return Combine{}(tree<Combine, kCount / 2>(x, stride, lanes),
                     tree<Combine, kCount / 2>(x + kCount / 2 * stride, stride, lanes));
  }
}

template <class Combine>
[[gnu::always_inline]] inline float reduce_dense(const float* x, int64_t length) {
  constexpr Combine combine;
  Vec total = splat(Combine::kIdentity);
  int64_t at = 0;
  for (; at + 8 * kLanes <= length; at += 8 * kLanes) {
    total = combine(total, tree<Combine, 8>(x + at, kLanes, kLanes));
  }
  for_each_vector(length - at, [&](int64_t offset, auto lanes) {
    total = combine(total, load(x + at + offset, lanes, Combine::kIdentity));
  });
  return reduce_lanes(total, combine);
}

template <class Combine>
[[gnu::noinline]] void reduce_stacked(const float* x, int64_t rows, int64_t stride, int64_t columns,
                                      float* out) {
  if (rows == kStackedPiece && stride < 2 * kLanes) {
    // Narrow rows waste most of a vector, so kLanes of them are first read as one.
    float wide[2 * kLanes * kLanes];
    reduce_stacked<Combine>(x, rows / kLanes, stride * kLanes, stride * kLanes, wide);
    return reduce_stacked<Combine>(wide, kLanes, stride, stride, out);
  }
  constexpr Combine combine;
  Vec totals[kStrip / kLanes];
  std::fill_n(totals, ceil_div(columns, kLanes), splat(Combine::kIdentity));
  const auto take = [&]<int kRows>() {
    for (; rows >= kRows; rows -= kRows, x += kRows * stride) {
      for_each_vector(columns, [&](uint64_t at, auto lanes) {
        totals[at / kLanes] =
            combine(totals[at / kLanes], tree<Combine, kRows>(x + at, stride, lanes));
      });
    }
  };
  take.template operator()<8>();
  take.template operator()<1>();
  for_each_vector(columns,
                  [&](uint64_t at, auto lanes) { store(out + at, totals[at / kLanes], lanes); });
}

// Reduces the middle axis of a contiguous [outer, length, inner] array.
template <class Combine>
void reduce_middle(const float* x, int64_t outer, int64_t length, int64_t inner, float* out) {
  const int64_t piece = std::min(length, inner == 1 ? kDensePiece : kStackedPiece);
  const int64_t pieces = ceil_div(length, piece);
  const Array partial = pieces > 1 ? Array::empty({outer, pieces, inner}) : Array{};
  float* const results = partial ? partial.data() : out;

  const int64_t strips = ceil_div(inner, kStrip), width = round_up(ceil_div(inner, strips), kLanes);
  const int64_t grain = 2 * kMemoryGrain / (piece * std::min(inner, width));
  parallel_for(outer * pieces * strips, grain, [=](int64_t begin, int64_t end) {
    if (inner == 1 && pieces == 1) {
      // The divisions below would cost more than a short row does.
      for (int64_t row = begin; row < end; ++row)
        results[row] = reduce_dense<Combine>(x + row * length, length);
      return;
    }
    for (int64_t task = begin; task < end; ++task) {
      const int64_t result = task / strips, column = task % strips * width;
      const int64_t first = result % pieces * piece, count = std::min(piece, length - first);
      const float* source = x + (result / pieces * length + first) * inner + column;
      if (inner == 1) {
        results[result] = reduce_dense<Combine>(source, count);
      } else {
        reduce_stacked<Combine>(source, count, inner, std::min(width, inner - column),
                                results + result * inner + column);
      }
    }
  });
  if (partial) reduce_middle<Combine>(results, outer, pieces, inner, out);
}

// Reduces `x` to the shape `kept`, which has a 1 for each reduced axis.
template <class Combine>
void reduce(const Array& x, const Dims& kept, const Array& out) {
  if (x.numel() == out.numel()) return copy(x, *out.reshaped(x.shape));
  Array current = contiguous(x);
  while (true) {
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
    Array next = is_final ? out : Array::empty(remaining);
    reduce_middle<Combine>(current.data(), shape.product(0, first), shape.product(first, last),
                           shape.product(last, shape.size()), next.data());
    if (is_final) return;
    current = std::move(next);
  }
}

template <class Combine>
void reduce_axes(const Call& call) {
  Dims kept = call.inputs[0].shape;
  for (int64_t axis : call.attributes.integers("axes")) kept[axis] = 1;
  reduce<Combine>(call.inputs[0], kept, call.outputs[0]);
}

void mean(const Call& call) {
  reduce_axes<Sum>(call);
  float* const out = call.outputs[0].data();
  const int64_t results = call.outputs[0].numel();
  const float count = call.inputs[0].numel() / results;
  for (int64_t i = 0; i < results; ++i) out[i] /= count;
}

void sum_like(const Call& call) {
  const Array &x = call.inputs[0], &out = call.outputs[0];
  Dims kept = Dims::filled(x.rank() - out.rank(), 1);
  for (int64_t size : out.shape) kept.push_back(size);
  reduce<Sum>(x, kept, out);
}

bool reduces_float32(const Call& call) { return call.inputs[0].dtype == DType::kFloat32; }

const Registration kRegistrations[] = {
    {"sum", {reduce_axes<Sum>, reduces_float32}}, {"max", {reduce_axes<Max>, reduces_float32}},
    {"min", {reduce_axes<Min>, reduces_float32}}, {"mean", {mean, reduces_float32}},
    {"sum_like", {sum_like, reduces_float32}},
};

}  // namespace
}  // namespace sampan
