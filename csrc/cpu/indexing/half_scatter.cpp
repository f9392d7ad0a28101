#include "cpu/indexing/half_scatter.h"

#include "cpu/half/registers.h"
#include "cpu/rows.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kNone = -1, kStrip = 512;

// Links the picks of each row, so that the first of them can do the work of all.
struct Chains {
  Chains(std::span<const int64_t> picks, int64_t length, int64_t rows)
      : next(picks.size()), is_first(picks.size()) {
    // Only the picked rows' entries are ever touched.
    const Scratch<int64_t> firsts(rows);
    const int64_t count = std::ssize(picks);
    // A division of integers would cost as much as a short row's sum.
    const double inverse = 1.0 / length;
    for (int64_t i = 0; i < count; ++i) next[i] = picks[i] * inverse + 0.5, firsts[next[i]] = kNone;
    for (int64_t i = count - 1; i >= 0; --i) {
      next[i] = std::exchange(firsts[next[i]], i);
      is_first[next[i] == kNone ? i : next[i]] = false;
      is_first[i] = true;
    }
  }

  Scratch<int64_t> next;
  Scratch<bool> is_first;
};

// Adds to `row` the values of the chain from `pick` on, which are `stride` apart.
template <Half T>
[[gnu::flatten]] void add_chain(const T* values, int64_t stride, const int64_t* next, int64_t pick,
                                T* row, int64_t length) {
  const T* x = values + pick * stride;
  const auto with_first = [=](int64_t i, auto lanes) {
    return load_wide(row + i, lanes) + load_wide(x + i, lanes);
  };
  if (next[pick] == kNone) return store_parts<Ties::kToEven>(row, length, with_first);
  float sums[kStrip];
  for_each_part<T>(length, [&](int64_t i, auto lanes) {
    store(sums + i, with_first(i, lanes), whole_vector(lanes));
  });
  const auto with_next = [&](int64_t i, auto lanes) {
    return load(sums + i, whole_vector(lanes)) + load_wide(x + i, lanes);
  };
  for (;;) {
    pick = next[pick], x = values + pick * stride;
    if (next[pick] == kNone) return store_parts<Ties::kToEven>(row, length, with_next);
    for_each_part<T>(length, [&](int64_t i, auto lanes) {
      store(sums + i, with_next(i, lanes), whole_vector(lanes));
    });
  }
}

template <Half T>
void add_rows(std::span<const int64_t> outer, std::span<const int64_t> picks, int64_t length,
              const Array& values, const Array& out) {
  const int64_t count = std::ssize(picks);
  const Chains chains(picks, length, out.numel() / std::ssize(outer) / length);
  const RowPrefetcher prefetch(length * sizeof(T));
  parallel_for(std::ssize(outer) * count, kMemoryGrain / length, [&](int64_t at, int64_t end) {
    for (int64_t matrix = at / count, pick = at % count; at < end; ++at) {
      const T* const source = values.data<T>() + matrix * count * length;
      T* const target = out.data<T>() + outer[matrix];
      if (const int64_t later = pick + prefetch.distance(); later < count) {
        prefetch(target + picks[later]);
        if (chains.next[later] != kNone) prefetch(source + chains.next[later] * length);
      }
      for (int64_t i = 0; chains.is_first[pick] && i < length; i += kStrip) {
        add_chain(source + i, length, chains.next.data(), pick, target + picks[pick] + i,
                  std::min(kStrip, length - i));
      }
      if (++pick == count) pick = 0, ++matrix;
    }
  });
}

}  // namespace

void add_half_rows(std::span<const int64_t> outer, std::span<const int64_t> picks, int64_t length,
                   const Array& values, const Array& out) {
  const auto add = out.dtype == DType::kFloat16 ? add_rows<Float16> : add_rows<BFloat16>;
  add(outer, picks, length, values, out);
}

}  // namespace sampan
