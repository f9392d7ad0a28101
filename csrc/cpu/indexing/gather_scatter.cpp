// Gathers and scatters by tensors of indices on any axes.
//
// The picked elements have the shape [outer, picks, inner]. An element's offset in the indexed
// tensor is the sum of one for each of the three, so that tensor may have any strides.
#include <vector>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/half/bits.h"
#include "cpu/indexing/half_scatter.h"
#include "cpu/rows.h"
#include "cpu/strided_loop.h"

namespace sampan {
namespace {

// Picks are turned into offsets this many at a time, which stay in the first-level cache.
constexpr int64_t kTile = 1024;

std::vector<int64_t> all_offsets(const Dims& shape, const Dims& strides) {
  std::vector<int64_t> offsets(shape.product());
  if (offsets.size() == 1) return offsets;
  const StridedLoop<1> loop(shape, {strides});
  int64_t* at = offsets.data();
  loop.run(0, offsets.size(), [&](const auto& first, int64_t length) {
    for (int64_t i = 0; i < length; ++i) *at++ = first[0] + i * loop.strides(0)[0];
  });
  return offsets;
}

class Indexer {
 public:
  Indexer(const Array& x, std::span<const Array> indices, std::span<const int64_t> axes) {
    int rank = 0;
    for (const Array& index : indices) rank = std::max(rank, index.rank());
    Dims picks = Dims::filled(rank, 1);
    for (const Array& index : indices) {
      for (int axis = 0; axis < index.rank(); ++axis) {
        if (index.shape[axis] != 1) picks[rank - index.rank() + axis] = index.shape[axis];
      }
    }
    for (size_t i = 0; i < indices.size(); ++i) {
      const Array& given = indices[i];
      const Array wide = given.dtype == DType::kInt64 ? given : contiguous_as(given, DType::kInt64);
      const Array index = wide.broadcast_to(picks);
      axes_.push_back({index, {picks, {index.strides}}, x.shape[axes[i]], x.strides[axes[i]]});
    }
    count = picks.product();

    // The picks take the place of adjacent axes, and otherwise come first.
    const int before = axes.back() - axes.front() + 1 == std::ssize(axes) ? axes.front() : 0;
    const auto is_indexed = [&](int axis) { return std::ranges::count(axes, axis) > 0; };
    int end = x.rank();
    for (; end > before; --end) {
      if (is_indexed(end - 1) || (x.shape[end - 1] != 1 && x.strides[end - 1] != run)) break;
      run *= x.shape[end - 1];
    }
    Dims shapes[2], strides[2];
    for (int axis = 0; axis <= x.rank(); ++axis) {
      for (int64_t size : axis == before ? picks : Dims{}) picked_shape.push_back(size);
      if (axis == x.rank() || is_indexed(axis)) continue;
      picked_shape.push_back(x.shape[axis]);
      if (axis >= end) continue;
      shapes[axis >= before].push_back(x.shape[axis]);
      strides[axis >= before].push_back(x.strides[axis]);
    }
    outer = all_offsets(shapes[0], strides[0]), runs = all_offsets(shapes[1], strides[1]);
  }

  int64_t inner() const { return std::ssize(runs) * run; }

  // Writes the offsets of the picks [begin, end), and checks their indices.
  void locate(int64_t begin, int64_t end, int64_t* offsets) const {
    std::fill_n(offsets, end - begin, 0);
    for (const Axis& axis : axes_) {
      int64_t* next = offsets;
      axis.loop.run(begin, end, [&](const auto& first, int64_t length) {
        add_offsets(axis.index.data<int64_t>() + first[0], axis, length, next);
        next += length;
      });
    }
  }

  // Calls `body(offsets, count, base, first)` for tiles of the given ranges. The tile's picks lie
  // at `base + offsets[i]`, and are those from the element `first` on among the picked ones.
  template <class Body>
  void for_each_tile(int64_t outer_begin, int64_t outer_end, int64_t begin, int64_t end,
                     const Body& body) const {
    int64_t offsets[kTile];
    for (; begin < end; begin += kTile) {
      const int64_t picks = std::min(kTile, end - begin);
      locate(begin, begin + picks, offsets);
      for (int64_t i = outer_begin; i < outer_end; ++i) {
        body(offsets, picks, outer[i], (i * count + begin) * inner());
      }
    }
  }

  Dims picked_shape;
  int64_t count;
  // The inner elements are runs of `run` adjacent ones, at the offsets `runs`.
  int64_t run = 1;
  std::vector<int64_t> outer, runs;

 private:
  struct Axis {
    Array index;
    StridedLoop<1> loop;
    int64_t size, stride;
  };

  static void add_offsets(const int64_t* index, const Axis& axis, int64_t length,
                          int64_t* __restrict offsets) {
    const uint64_t size = axis.size, stride = axis.stride;
    const int64_t step = axis.loop.strides(0)[0];
    // The sign bit is set by an index out of range.
    uint64_t errors = 0;
    const auto position = [&](int64_t given) {
      const uint64_t wrapped = given + (given < 0 ? size : 0);
      errors |= wrapped | (size - 1 - wrapped);
      return wrapped;
    };
    if (step == 0) {
      const uint64_t offset = position(*index) * stride;
      for (int64_t i = 0; i < length; ++i) offsets[i] += offset;
    } else if (step == 1 && stride == 1) {
      for (int64_t i = 0; i < length; ++i) offsets[i] += position(index[i]);
    } else {
      for (int64_t i = 0; i < length; ++i) offsets[i] += position(index[i * step]) * stride;
    }
    if (errors >> 63) throw BadData{};
  }

  std::vector<Axis> axes_;
};

template <class T>
void copy_run(const T* source, T* target, int64_t length) {
  if (length * sizeof(T) >= 32) return copy_bytes(source, target, length * sizeof(T));
  for (size_t i = 0; i < 32 / sizeof(T) && i < static_cast<size_t>(length); ++i)
    target[i] = source[i];
}

template <class T>
void gather(const Indexer& indexer, const T* x, T* out) {
  const auto move = [&](const int64_t* offsets, int64_t picks, int64_t base, int64_t first) {
    const T* source = x + base;
    T* __restrict target = out + first;
    if (indexer.inner() == 1) {
      // GCC would move elements of two bytes into vectors one by one, which takes twice as long.
      int64_t i = 0;
      if constexpr (std::is_same_v<T, uint16_t>) {
        for (; i + 4 <= picks; i += 4) {
          uint64_t word = 0;
          for (int k = 0; k < 4; ++k) word |= uint64_t{source[offsets[i + k]]} << 16 * k;
          std::memcpy(target + i, &word, sizeof word);
        }
      }
      for (; i < picks; ++i) target[i] = source[offsets[i]];
      return;
    }
    const RowPrefetcher prefetch(indexer.run * sizeof(T));
    for (int64_t i = 0, length = indexer.run; i < picks; ++i) {
      prefetch(source + offsets[std::min(i + prefetch.distance(), picks - 1)]);
      for (int64_t run : indexer.runs) {
        copy_run(source + offsets[i] + run, target, length);
        target += length;
      }
    }
  };
  // Threads share the longer of the two ranges.
  const int64_t outer = std::ssize(indexer.outer), count = indexer.count;
  const bool splits_outer = outer >= std::min<int64_t>(count, 16);
  const int64_t grain = kMemoryGrain / 2 / ((splits_outer ? count : outer) * indexer.inner());
  parallel_for(splits_outer ? outer : count, grain, [&](int64_t begin, int64_t end) {
    const auto [from, to] = splits_outer ? std::array{begin, end} : std::array{int64_t{0}, outer};
    indexer.for_each_tile(from, to, splits_outer ? 0 : begin, splits_outer ? count : end, move);
  });
}

void take_at(const Call& call) {
  const Array &x = call.inputs[0], &out = call.outputs[0];
  const Indexer indexer(x, call.inputs.subspan(1), call.attributes.integers("axes"));
  visit_item_size(x.dtype, [&]<class T> { gather(indexer, x.data<T>(), out.data<T>()); });
}

// The offsets of all the picks, and bounds on those of each tile.
struct Located {
  explicit Located(const Indexer& indexer)
      : offsets(indexer.count), ranges(ceil_div(indexer.count, kTile)) {
    parallel_for(std::ssize(ranges), kMemoryGrain / 2 / kTile, [&](int64_t tile, int64_t end) {
      for (; tile < end; ++tile) {
        const int64_t first = tile * kTile, last = std::min(first + kTile, indexer.count);
        int64_t* const found = &offsets[first];
        indexer.locate(first, last, found);
        // The bits that all have and that any has, which cost less than exact bounds.
        int64_t least = found[0], greatest = found[0];
        for (int64_t i = 0; i < last - first; ++i) least &= found[i], greatest |= found[i];
        ranges[tile] = {least, greatest};
      }
    });
  }

  Scratch<int64_t> offsets;
  std::vector<std::pair<int64_t, int64_t>> ranges;
};

// The gradient of the values that a scatter assigns: a gather, less the picks that were
// overwritten.
void take_last(const Call& call) {
  take_at(call);
  const Array &x = call.inputs[0], &out = call.outputs[0];
  const auto axes = call.attributes.integers("axes");
  Dims slots = Dims::filled(x.rank(), 1);
  for (int64_t axis : axes) slots[axis] = x.shape[axis];
  const Array is_taken = Array::empty(slots, DType::kBool);
  fill_zero(is_taken);
  const Indexer indexer(is_taken, call.inputs.subspan(1), axes);
  const int64_t count = indexer.count;
  const bool is_adjacent = axes.back() - axes.front() + 1 == std::ssize(axes);
  const int64_t outer = is_adjacent ? x.shape.product(0, axes.front()) : 1;
  const int64_t bytes = out.numel() / outer / count * item_size(out.dtype);
  const Located located(indexer);
  const int64_t span = is_taken.numel(), grains = ceil_div(count, kMemoryGrain);
  parallel_shares(span, ceil_div(span, grains), [&](int64_t low, int64_t high) {
    uint8_t* const marks = is_taken.data<uint8_t>();
    int64_t lost[kTile];
    for (int64_t tile = std::ssize(located.ranges) - 1; tile >= 0; --tile) {
      if (located.ranges[tile].second < low || located.ranges[tile].first >= high) continue;
      const int64_t* const offsets = located.offsets.data();
      int64_t losses = 0;
      for (int64_t pick = std::min(count, (tile + 1) * kTile) - 1; pick >= tile * kTile; --pick) {
        if (offsets[pick] < low || offsets[pick] >= high) continue;
        lost[losses] = pick;
        losses += std::exchange(marks[offsets[pick]], 1);
      }
      for (int64_t i = 0; i < outer; ++i) {
        for (int64_t pick : std::span(lost, losses))
          std::memset(out.data<char>() + (i * count + pick) * bytes, 0, bytes);
      }
    }
  });
}

// Combines into `target` the picks `pick(0)` to `pick(count - 1)`, in that order.
template <class T>
void combine_picks(const Indexer& indexer, const T* __restrict source, T* target,
                   const int64_t* offsets, int64_t count, auto pick, auto combine) {
  const int64_t inner = indexer.inner(), length = indexer.run;
  if (inner == 1) {
    for (int64_t k = 0; k < count; ++k) {
      T& element = target[offsets[pick(k)]];
      element = combine(element, source[pick(k)]);
    }
    return;
  }
  const RowPrefetcher prefetch(length * sizeof(T));
  for (int64_t k = 0; k < count; ++k) {
    const int64_t i = pick(k), later = pick(std::min(k + prefetch.distance(), count - 1));
    prefetch(source + later * inner);
    prefetch(target + offsets[later]);
    for (const T* from = source + i * inner; int64_t run : indexer.runs) {
      T* __restrict to = target + offsets[i] + run;
      for (int64_t j = 0; j < length; ++j) to[j] = combine(to[j], from[j]);
      from += length;
    }
  }
}

// Every element takes its picks in order, so the last write wins and sums do not depend on the
// threads. A thread owns either some of the outer positions, or the picks in a range of offsets.
// If there is an `initial`, the output starts as a copy of it.
template <class T, class Combine>
void scatter(const Indexer& indexer, const T* values, const Array& initial, const Array& out,
             Combine combine) {
  const int64_t outer = std::ssize(indexer.outer), count = indexer.count, inner = indexer.inner();
  const int64_t grains = ceil_div(outer * count * inner, kMemoryGrain);
  const auto combine_tile = [&](const int64_t* offsets, int64_t picks, int64_t base,
                                int64_t first) {
    combine_picks(
        indexer, values + first, out.data<T>() + base, offsets, picks, [](int64_t k) { return k; },
        combine);
  };
  const bool splits_outer = outer >= thread_count() || grains < 2;
  // Single elements would miss the cache, unless their part is copied just before them.
  const std::optional<Array> flat = initial && !splits_outer && outer == 1 && inner == 1
                                        ? initial.reshaped({out.numel()})
                                        : std::nullopt;
  if (initial && !flat) copy(initial, out);
  if (splits_outer) {
    return parallel_shares(outer, ceil_div(outer, grains), [&](int64_t begin, int64_t end) {
      indexer.for_each_tile(begin, end, 0, count, combine_tile);
    });
  }
  const Located located(indexer);
  const int64_t span = out.numel() / outer;
  parallel_shares(span, ceil_div(span, grains), [&](int64_t low, int64_t high) {
    auto copy_up_to = [&, copied = low](int64_t end) mutable {
      if (!flat || end <= copied) return;
      copy(flat->narrowed(0, copied, end - copied),
           out.reshaped({span})->narrowed(0, copied, end - copied));
      copied = end;
    };
    int64_t owned[kTile];
    for (int64_t first = 0; first < count; first += kTile) {
      const auto [least, bound] = located.ranges[first / kTile];
      const int64_t greatest = std::min(bound, span - 1);
      if (greatest < low || least >= high) continue;
      copy_up_to(std::min(greatest + 1, high));
      const int64_t* offsets = &located.offsets[first];
      const int64_t picks = std::min(kTile, count - first);
      const bool owns_all = least >= low && greatest < high;
      const int64_t own = owns_all ? 0 : list_owned(0, picks, owned, [=](int64_t i) {
        return (offsets[i] >= low) & (offsets[i] < high);
      });
      for (int64_t i = 0; i < outer; ++i) {
        const int64_t base = indexer.outer[i], start = (i * count + first) * inner;
        if (owns_all) combine_tile(offsets, picks, base, start);
        combine_picks(
            indexer, values + start, out.data<T>() + base, offsets, own,
            [&](int64_t k) { return owned[k]; }, combine);
      }
    }
    copy_up_to(high);
  });
}

// The output starts as a copy of the first input, and the last holds the values.
struct Scattering {
  Scattering(const Call& call, std::span<const int64_t> axes)
      : initial(call.inputs[0]),
        out(call.outputs[0]),
        indexer(out, call.inputs.subspan(1, axes.size()), axes),
        values(contiguous_as(call.inputs.back().broadcast_to(indexer.picked_shape), out.dtype)) {}

  template <class T>
  void run(auto combine) const {
    scatter(indexer, values.data<T>(), initial, out, combine);
  }

  const Array &initial, &out;
  Indexer indexer;
  Array values;
};

void add_at(const Call& call) {
  const Scattering scattering(call, call.attributes.integers("axes"));
  WrappingNumbers::visit(scattering.out.dtype,
                         [&]<class T> { scattering.run<T>([](T old, T x) { return old + x; }); });
}

void assign(const Indexer& indexer, const Array& values, const Array& initial, const Array& out) {
  visit_item_size(out.dtype, [&]<class T> {
    scatter(indexer, values.data<T>(), initial, out, [](const T&, const T& x) { return x; });
  });
}

// Returns false, having done nothing, where a float32 copy of the target is the quicker way: for
// many picks of few elements each.
bool add_halves_at(const Call& call) {
  const Array& out = call.outputs[0];
  const auto axes = call.attributes.integers("axes");
  const Indexer indexer(out, call.inputs.subspan(1, axes.size()), axes);
  const bool is_sparse = 32 * std::ssize(indexer.outer) * indexer.count <= out.numel();
  if (indexer.runs.size() > 1 || (indexer.run < 32 && !is_sparse)) return false;
  const Located located(indexer);
  copy(call.inputs[0], out);
  add_half_rows(indexer.outer, std::span(located.offsets.data(), indexer.count), indexer.run,
                contiguous(call.inputs.back().broadcast_to(indexer.picked_shape)), out);
  return true;
}

void put_at(const Call& call) {
  if (call.attributes.flag("accumulate")) {
    if (!is_half(call.outputs[0].dtype) || !add_halves_at(call)) run_in_float32(call, add_at);
    return;
  }
  const Scattering scattering(call, call.attributes.integers("axes"));
  assign(scattering.indexer, scattering.values, scattering.initial, scattering.out);
}

// In place. The body, which works on a copy, takes a target that is strided or that another input
// may overlap.
void overwrite_at(const Call& call) {
  const Array& target = call.inputs[0];
  const auto may_overlap = [&](const Array& x) {
    return x.storage == target.storage || (x.storage->is_shared && target.storage->is_shared);
  };
  if (!target.is_contiguous() || std::ranges::any_of(call.inputs.subspan(1), may_overlap))
    throw BadData{};
  const auto axes = call.attributes.integers("axes");
  const Indexer indexer(target, call.inputs.subspan(1, axes.size()), axes);
  // Every index is checked before the first write.
  indexer.for_each_tile(0, 0, 0, indexer.count, [](auto...) {});
  assign(indexer, contiguous(call.inputs.back().broadcast_to(indexer.picked_shape)), {}, target);
}

// There is an index for every axis.
void reduce_at(const Call& call) {
  constexpr int64_t kAxes[kMaxRank] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  const Scattering scattering(call, std::span(kAxes, call.inputs[0].rank()));
  const std::string_view ufunc = call.attributes.text("ufunc");
  if (const DType dtype = scattering.out.dtype; is_half(dtype)) {
    const int infinity = infinity_bits(dtype);
    return scattering.run<int16_t>([=, flip = ufunc == "maximum" ? 0 : -1](int old, int x) {
      if (magnitude_bits(old) > infinity) [[unlikely]]
        return old;
      if (magnitude_bits(x) > infinity) [[unlikely]]
        return x;
      // The bits are in the numbers' order, unless both are negative.
      const int reversed = ((old & x) >> 31) ^ flip;
      return std::max(old ^ reversed, x ^ reversed) ^ reversed;
    });
  }
  scattering.run<float>(
      [is_product = ufunc == "multiply", is_max = ufunc == "maximum"](float old, float x) {
        if (is_product || x != x) return old * x;
        // A comparison of scalars would become a branch, and be mispredicted.
        return (is_max ? max(splat(x), splat(old)) : min(splat(x), splat(old)))[0];
      });
}

template <size_t kValues>
bool has_wide_indices(const Call& call) {
  return std::ranges::all_of(call.inputs.subspan(1, call.inputs.size() - 1 - kValues),
                             [](const Array& index) { return Integers::contains(index.dtype); });
}

bool can_assign(const Call& call) {
  return has_wide_indices<1>(call) && call.inputs.back().dtype == call.inputs[0].dtype;
}

bool can_put(const Call& call) {
  return can_assign(call) && (Numbers::first_input(call) || !call.attributes.flag("accumulate"));
}

bool can_reduce(const Call& call) {
  const Array& x = call.inputs[0];
  const bool only_compares = call.attributes.text("ufunc") != "multiply";
  return has_wide_indices<1>(call) &&
         (x.dtype == DType::kFloat32 || (is_half(x.dtype) && only_compares)) &&
         call.inputs.back().dtype == x.dtype && x.rank() > 0 &&
         std::ssize(call.inputs) == x.rank() + 2;
}

const Registration kRegistrations[] = {
    {"take_at", {take_at, has_wide_indices<0>}},
    {"take_last", {take_last, has_wide_indices<0>}},
    {"put_at", {put_at, can_put}},
    {"overwrite_at", {overwrite_at, can_assign}},
    {"reduce_at", {reduce_at, can_reduce}},
};

}  // namespace
}  // namespace sampan
