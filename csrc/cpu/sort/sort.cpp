// Finds positions by order: sorting, top-k, medians, modes, distinct values and binary search.
#include <functional>

#include "cpu/copy.h"
#include "cpu/sort/keys.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

using Keys = Types<int32_t, int64_t>;

// Up to this length, sorting a whole line is quicker than searching it.
constexpr int64_t kShortLine = 16;

// Calls `make.operator()<Key>(length)` once for each range of lines along `axis`, and what that
// returns with each line's keys and output.
template <class Make>
void for_each_line(const Call& call, int64_t axis, bool descending, const Make& make) {
  const int last = call.inputs[0].rank() - 1;
  const Array keys = sort_keys(call.inputs[0].swapped(axis, last), descending);
  const Array target = call.outputs[0].swapped(axis, last);
  const Array out = target.is_contiguous() ? target : Array::empty(target.shape, target.dtype);
  const int64_t length = keys.shape.back(), found = out.shape.back();
  Keys::visit(keys.dtype, [&]<class Key> {
    parallel_for(keys.numel() / length, kMemoryGrain / 4 / length, [&](int64_t line, int64_t end) {
      auto search = make.template operator()<Key>(length);
      for (; line < end; ++line) {
        search(keys.data<Key>() + line * length, out.data<int64_t>() + line * found);
      }
    });
  });
  if (out.address != target.address) copy(out, target);
}

void argsort(const Call& call) {
  const auto make = []<class Key>(int64_t length) {
    return [length, sorter = Sorter<Key>(length)](const Key* keys, int64_t* out) mutable {
      const auto* sorted = sorter.sort(keys, length);
      for (int64_t i = 0; i < length; ++i) out[i] = sorted[i].position;
    };
  };
  for_each_line(call, call.attributes.integer("axis"), call.attributes.flag("descending"), make);
}

// A bound that at least `wanted` keys do not exceed, and at most `slack` more but for ties. It
// bisects the range of values, since vectors count faster than any partition moves.
template <class Key>
[[gnu::noinline]] Key find_bound(const Key* keys, int64_t length, int64_t wanted, int64_t slack) {
  Key low = keys[0], high = keys[0];
  for (int64_t i = 0; i < length; ++i) low = std::min(low, keys[i]), high = std::max(high, keys[i]);
  while (low < high) {
    const Key middle = (low >> 1) + (high >> 1) + (low & high & 1);
    Key above = 0;
    for (int64_t i = 0; i < length; ++i) above += keys[i] > middle;
    if (length - above < wanted) {
      low = middle + 1;
    } else if (high = middle; length - above <= wanted + slack) {
      break;
    }
  }
  return high;
}

// Finds a bound that few more than the `k` least keys are within, and sorts those.
template <class Key>
class TopK {
 public:
  TopK(int64_t length, int64_t k)
      : length_(length), k_(k), sorter_(length), kept_(length), positions_(length) {}

  void operator()(const Key* keys, int64_t* out) {
    constexpr int64_t kWidth = kLanesOf<Key>;
    if (length_ <= kShortLine) {
      const auto* sorted = sorter_.sort(keys, length_);
      for (int64_t i = 0; i < k_; ++i) out[i] = sorted[i].position;
      return;
    }
    // The least keys of several times `k` groups give a bound that is nearly as good as all do.
    const int64_t groups = round_up(4 * k_, kWidth);
    const bool is_grouped = length_ >= 2 * groups;
    Key* kept = kept_.data();
    for (int64_t group = 0; is_grouped && group < groups; group += kWidth) {
      auto least = load(keys + group);
      for (int64_t i = group + groups; i + kWidth <= length_; i += groups) {
        least = min(least, load(keys + i));
      }
      store(kept + group, least);
    }
    const Key bound =
        find_bound(is_grouped ? kept : keys, is_grouped ? groups : length_, k_, k_ / 8);

    int64_t count = 0;
    const auto keep = [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        kept[count] = keys[i], positions_[count] = i;
        count += keys[i] <= bound;
      }
    };
    int64_t at = 0;
    for (; at + kWidth <= length_; at += kWidth) {
      if (any(load(keys + at) <= bound)) keep(at, at + kWidth);
    }
    keep(at, length_);
    const auto* sorted = sorter_.sort(kept, count);
    for (int64_t i = 0; i < k_; ++i) out[i] = positions_[sorted[i].position];
  }

 private:
  int64_t length_, k_;
  Sorter<Key> sorter_;
  Scratch<Key> kept_;
  Scratch<int32_t> positions_;
};

void topk(const Call& call) {
  const int64_t k = call.attributes.integer("k");
  for_each_line(call, call.attributes.integer("axis"), call.attributes.flag("largest"),
                [=]<class Key>(int64_t length) { return TopK<Key>(length, k); });
}

// The position of the key that a stable sort would put at `rank`.
template <class Key>
[[gnu::noinline]] int64_t select(const Key* keys, int64_t length, int64_t rank) {
  constexpr Key kLowest = std::numeric_limits<Key>::min();
  const Key bound = find_bound(keys, length, rank + 1, 0);
  Key wanted = kLowest, later = -rank - 1;
  for (int64_t i = 0; i < length; ++i) {
    const Key is_within = -Key{keys[i] <= bound};
    wanted = std::max<Key>(wanted, (keys[i] & is_within) | (kLowest & ~is_within));
    later -= is_within;
  }
  int64_t at = length - 1;
  while (keys[at] != wanted || later-- > 0) --at;
  return at;
}

// The positions of the two middle elements, or twice that of the first NaN.
void median(const Call& call) {
  const bool may_hold_nan = is_differentiable(call.inputs[0].dtype);
  for_each_line(call, call.attributes.integer("axis"), false, [=]<class Key>(int64_t length) {
    return [=, sorter = Sorter<Key>(kShortLine)](const Key* keys, int64_t* out) mutable {
      const int64_t nan = std::find(keys, keys + length, std::numeric_limits<Key>::max()) - keys;
      if (may_hold_nan && nan < length) return void(out[0] = out[1] = nan);
      if (length <= kShortLine) {
        const auto* sorted = sorter.sort(keys, length);
        out[0] = sorted[(length - 1) / 2].position, out[1] = sorted[length / 2].position;
        return;
      }
      out[0] = select(keys, length, (length - 1) / 2);
      out[1] = length % 2 ? out[0] : select(keys, length, length / 2);
    };
  });
}

// The last position of the least among the commonest elements. No NaN equals another.
void mode(const Call& call) {
  const bool may_hold_nan = is_differentiable(call.inputs[0].dtype);
  for_each_line(call, call.inputs[0].rank() - 1, false, [=]<class Key>(int64_t length) {
    return [=, sorter = Sorter<Key>(length)](const Key* keys, int64_t* out) mutable {
      const auto* sorted = sorter.sort(keys, length);
      int64_t best = 0;
      for (int64_t i = 1, run = 0, longest = 0; i < length; ++i) {
        if (may_hold_nan && sorted[i].key == std::numeric_limits<Key>::max()) break;
        run = sorted[i].key == sorted[i - 1].key ? run + 1 : 0;
        if (run > longest) longest = run, best = i;
      }
      *out = sorted[best].position;
    };
  });
}

bool can_sort(const Call& call) {
  return has_sort_keys(call.inputs[0].dtype) && call.inputs[0].numel() <= INT32_MAX;
}

// For keys in a range no larger than their number, such as labels.
template <class Key>
int64_t rank_by_table(const Key* keys, int64_t length, Key least, int64_t range, int64_t* ranks) {
  std::vector<int32_t> table(range);
  for (int64_t i = 0; i < length; ++i) table[keys[i] - least] = 1;
  int32_t count = 0;
  for (int32_t& slot : table) {
    const int32_t is_present = std::exchange(slot, count);
    count += is_present;
  }
  for (int64_t i = 0; i < length; ++i) ranks[i] = table[keys[i] - least];
  return count;
}

// For a wider range, such as that of a batch's ids. A key's rank is the number of marked bits below
// its own.
template <class Key>
int64_t rank_by_bitmap(const Key* keys, int64_t length, Key least, int64_t words, int64_t* ranks) {
  const Scratch<uint64_t> marks(words);
  const Scratch<int32_t> below(words);
  std::fill_n(marks.data(), words, 0);
  const auto word = [=](int64_t i) { return (uint64_t(keys[i]) - uint64_t(least)) / 64; };
  const auto bit = [=](int64_t i) {
    return uint64_t{1} << (uint64_t(keys[i]) - uint64_t(least)) % 64;
  };
  for (int64_t i = 0; i < length; ++i) marks[word(i)] |= bit(i);
  int32_t count = 0;
  for (int64_t at = 0; at < words; ++at) below[at] = count, count += std::popcount(marks[at]);
  for (int64_t i = 0; i < length; ++i) {
    ranks[i] = below[word(i)] + std::popcount(marks[word(i)] & (bit(i) - 1));
  }
  return count;
}

// Writes each key's rank among the distinct ones, and returns their number.
template <class Key>
int64_t rank_distinct(const Key* keys, int64_t length, int64_t* ranks) {
  Key least = keys[0], greatest = keys[0];
  for (int64_t i = 0; i < length; ++i)
    least = std::min(least, keys[i]), greatest = std::max(greatest, keys[i]);
  const uint64_t gap = uint64_t(greatest) - uint64_t(least);
  if (gap < uint64_t(length)) return rank_by_table(keys, length, least, gap + 1, ranks);
  if (const int64_t words = gap / 64 + 1; words <= 4 * length) {
    return rank_by_bitmap(keys, length, least, words, ranks);
  }
  Sorter<Key> sorter(length);
  const auto* sorted = sorter.sort(keys, length);
  int64_t count = 0;
  for (int64_t i = 0; i < length; ++i) {
    count += i == 0 || sorted[i].key != sorted[i - 1].key;
    ranks[sorted[i].position] = count - 1;
  }
  return count;
}

// The distinct values, where each first occurs, which one each element is, and their counts.
void unique(const Call& call) {
  const Array& x = call.inputs[0];
  const Array keys = Keys::contains(x.dtype) ? contiguous(x) : sort_keys(x);
  const Array inverse = Array::empty(x.shape, DType::kInt64);
  int64_t* const ranks = inverse.data<int64_t>();
  int64_t count = 0;
  Keys::visit(keys.dtype,
              [&]<class Key> { count = rank_distinct(keys.data<Key>(), x.numel(), ranks); });

  const Array firsts = Array::empty({count}, DType::kInt64),
              counts = Array::empty({count}, DType::kInt64);
  int64_t *const first = firsts.data<int64_t>(), *const times = counts.data<int64_t>();
  std::fill_n(times, count, 0);
  for (int64_t i = x.numel() - 1; i >= 0; --i) first[ranks[i]] = i, ++times[ranks[i]];
  call.outputs[0] = Array::empty({count}, x.dtype);
  visit_item_size(x.dtype, [&]<class T> {
    const T* source = x.data<T>();
    T* values = call.outputs[0].data<T>();
    for (int64_t i = 0, stride = x.strides[0]; i < count; ++i)
      values[i] = source[first[i] * stride];
  });
  const DType dtype = call.outputs[1].dtype;
  call.outputs[1] = contiguous_as(firsts, dtype);
  call.outputs[2] = contiguous_as(inverse, dtype);
  call.outputs[3] = contiguous_as(counts, dtype);
}

bool sorts_vector(const Call& call) { return can_sort(call) && call.inputs[0].rank() == 1; }

// For each of `kCount` keys, how many of the `length` in `line` come before it. The searches halve
// their ranges in step and without branches, to overlap their loads.
template <int kCount, class Key>
void count_before(const Key* line, int64_t length, const Key* wanted, int64_t* out, auto precedes) {
  const Key* first[kCount];
  std::fill_n(first, kCount, line);
  for (; length > 1; length -= length / 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      first[i] += precedes(first[i][length / 2], wanted[i]) * (length / 2);
    }
  }
  for (int i = 0; i < kCount; ++i) out[i] = first[i] - line + precedes(*first[i], wanted[i]);
}

void searchsorted(const Call& call) {
  const bool is_mixed = call.inputs[0].dtype != call.inputs[1].dtype;
  const auto keys_of = [=](const Array& x) { return sort_keys(is_mixed ? as_float32(x) : x); };
  const Array sequence = keys_of(call.inputs[0]), values = keys_of(call.inputs[1]);
  const Array& target = call.outputs[0];
  const Array out =
      target.dtype == DType::kInt64 ? target : Array::empty(target.shape, DType::kInt64);
  const int64_t length = sequence.shape.back(), count = values.numel();
  const int64_t per_line = sequence.rank() == 1 ? count : values.shape.back();
  const auto search = [&]<class Key>(auto precedes) {
    parallel_for(count, kMemoryGrain / 8, [&](int64_t at, int64_t end) {
      constexpr int kBatch = 8;
      const Key* wanted = values.data<Key>();
      int64_t* found = out.data<int64_t>();
      while (at < end) {
        const Key* line = sequence.data<Key>() + at / per_line * length;
        const int64_t stop = std::min(end, at - at % per_line + per_line);
        for (; at + kBatch <= stop; at += kBatch) {
          count_before<kBatch>(line, length, wanted + at, found + at, precedes);
        }
        for (; at < stop; ++at) count_before<1>(line, length, wanted + at, found + at, precedes);
      }
    });
  };
  Keys::visit(sequence.dtype, [&]<class Key> {
    if (call.attributes.flag("right")) return search.template operator()<Key>(std::less_equal{});
    search.template operator()<Key>(std::less{});
  });
  if (out.address != target.address) cast(out, target);
}

const Registration kRegistrations[] = {
    {"argsort", {argsort, can_sort}},
    {"topk", {topk, can_sort}},
    {"median", {median, can_sort}},
    {"mode_index", {mode, can_sort}},
    {"unique", data_dependent(unique, sorts_vector)},
    {"searchsorted", {searchsorted, Numbers::all_inputs}},
};

}  // namespace
}  // namespace sampan
