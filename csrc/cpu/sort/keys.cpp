#include "cpu/sort/keys.h"

#include "cpu/half/bits.h"
#include "cpu/half/registers.h"

namespace sampan {
namespace {

// Up to here, counting each key's rank with vectors beats sorting by digits.
template <class Key>
constexpr int64_t kMostRanked = 12 * kLanesOf<Key>;

template <class Key, class Item>
void sort_by_rank(const Key* keys, int64_t count, Item* items) {
  using V = Vector<Key>;
  constexpr int64_t kWidth = kLanesOf<Key>;
  V lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
  for (int64_t first = 0; first < count; first += kWidth) {
    const int64_t end = std::min(first + kWidth, count);
    const V own = load(keys + first, end - first);
    // An equal key counts if it comes earlier. A comparison that holds gives -1.
    V ranks = splat<V>(first);
    for (int64_t i = 0; i < first; ++i) ranks += keys[i] > own;
    for (int64_t i = first; i < end; ++i) {
      ranks -= (keys[i] < own) | ((keys[i] == own) & (static_cast<Key>(i - first) < lanes));
    }
    for (int64_t i = end; i < count; ++i) ranks -= keys[i] < own;
    for (int64_t i = first; i < end; ++i) {
      items[ranks[i - first]] = {keys[i], static_cast<int32_t>(i)};
    }
  }
}

// Those of half precision have 16 bits, which take fewer passes to sort or to bisect.
struct HalfKeys {
  static void run(const MapBlock& block, const void* self) {
    const auto [infinity, flip] = *static_cast<const HalfKeys*>(self);
    const int16_t* const x = static_cast<const int16_t*>(block.inputs[0].first);
    int32_t* const keys = static_cast<int32_t*>(block.output);
    for_each_vector(block.length, [=](int64_t i, auto lanes) {
      const IntVec bits = IntVec(detail::zero_extended(detail::load_bits(x + i, lanes)));
      const IntVec size = bits & INT16_MAX, is_negative = bits > size;
      const IntVec key =
          size > infinity ? splat<IntVec>(INT32_MAX) : (size ^ is_negative) - is_negative;
      store(keys + i, key ^ flip, lanes);
    });
  }

  int32_t infinity, flip;
};

}  // namespace

Array sort_keys(const Array& x, bool descending) {
  if (is_half(x.dtype)) {
    const Array bits = as_bits(x), keys = Array::empty(x.shape, DType::kInt32);
    const HalfKeys make{infinity_bits(x.dtype), -int{descending}};
    for_each_dense_block({&bits, 1}, keys, kMemoryGrain, HalfKeys::run, &make);
    return keys;
  }
  const Array source = Numbers::contains(x.dtype) ? x : contiguous_as(x, DType::kInt64);
  const Array keys = Array::empty(x.shape, compute_dtype(source.dtype));
  map<1, Numbers>({&source, 1}, keys, [flip = -int{descending}]<class V>(V value) {
    using Keys = IntsOf<V>;
    Keys key = std::bit_cast<Keys>(value);
    if constexpr (FloatSimd<V>) {
      const Keys size = std::bit_cast<Keys>(abs(value));
      const Keys greatest = splat<Keys>(std::numeric_limits<ElementOf<Keys>>::max());
      key = value != value ? greatest : value < 0 ? -size : size;
    }
    return std::bit_cast<V>(key ^ flip);
  });
  Array result = keys;
  result.dtype = item_size(keys.dtype) == 4 ? DType::kInt32 : DType::kInt64;
  return result;
}

// A radix sort from the lowest digit, over the bits in which the keys differ.
template <class Key>
auto Sorter<Key>::sort(const Key* keys, int64_t count) -> const Item* {
  Item *items = items_.data(), *spare = items + capacity_;
  if (count <= kMostRanked<Key>) return sort_by_rank(keys, count, items), items;

  using Unsigned = std::make_unsigned_t<Key>;
  Key least = keys[0], greatest = keys[0];
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, keys[i]), greatest = std::max(greatest, keys[i]);
    items[i] = {keys[i], static_cast<int32_t>(i)};
  }
  const auto above_least = [=](Key key) { return Unsigned(key) - Unsigned(least); };
  constexpr int kWidestDigit = 11;
  const int bits = std::bit_width(above_least(greatest));
  const int passes = ceil_div(bits, count < 1 << kWidestDigit ? 8 : kWidestDigit);
  for (int pass = 0; pass < passes; ++pass) {
    const int width = ceil_div(bits, passes), shift = pass * width, digits = 1 << width;
    const auto digit = [=](const Item& item) {
      return above_least(item.key) >> shift & (digits - 1);
    };
    uint32_t starts[1 << kWidestDigit];
    std::fill_n(starts, digits, 0);
    for (int64_t i = 0; i < count; ++i) ++starts[digit(items[i])];
    uint32_t total = 0;
    for (int i = 0; i < digits; ++i) total += std::exchange(starts[i], total);
    for (int64_t i = 0; i < count; ++i) spare[starts[digit(items[i])]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

template class Sorter<int32_t>;
template class Sorter<int64_t>;

}  // namespace sampan
