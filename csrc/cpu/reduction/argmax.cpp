// The position of the first greatest or least element along an axis. NaN never wins.
#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/half/registers.h"

namespace sampan {
namespace {

// The least is the greatest of the elements with their order reversed.
template <class Stored>
struct Search {
  using T = std::conditional_t<Half<Stored>, float, Stored>;
  using V = Vector<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr T kWorst = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static constexpr int64_t kWidth = kLanesOf<T>, kStrip = 256;

  V read(const Stored* x, int64_t lanes = kWidth) const {
    const T fill = flip == 0 ? kWorst : Limits::has_infinity ? -kWorst : Limits::max();
    V value;
    if constexpr (Half<Stored>) {
      value = load_wide(x, lanes, fill);
    } else {
      value = load(x, lanes, fill);
    }
    return std::bit_cast<V>(std::bit_cast<IntsOf<V>>(value) ^ flip);
  }

  // Finds the best block by its maximum, and then the element in it.
  int64_t along_row(const Stored* x, int64_t length) const {
    constexpr int64_t kBlock = 32 * kWidth;
    T best = kWorst;
    int64_t at = 0;
    for (int64_t start = 0; start < length; start += kBlock) {
      const int64_t end = std::min(start + kBlock, length);
      V even = splat<V>(kWorst), odd = even;
      int64_t i = start;
      for (; i + 2 * kWidth <= end; i += 2 * kWidth) {
        even = max(read(x + i), even), odd = max(read(x + i + kWidth), odd);
      }
      for (; i < end; i += kWidth) even = max(read(x + i, std::min(kWidth, end - i)), even);
      even = max(even, odd);
      if (!any(even > best)) continue;
      for (int lane = 0; lane < kWidth; ++lane) best = std::max<T>(best, even[lane]);
      at = start;
    }
    if (best == kWorst) return 0;
    for (;; at += kWidth) {
      const auto is_best = read(x + at, std::min(kWidth, length - at)) == best;
      if (!any(is_best)) continue;
      int64_t first = 0;
      for (int lane = kWidth - 1; lane >= 0; --lane) first = is_best[lane] ? lane : first;
      return at + first;
    }
  }

  void down_columns(const Stored* x, const AroundAxis& axis, int64_t columns, int64_t* out) const {
    V best[kStrip / kWidth];
    IntsOf<V> rows[kStrip / kWidth] = {};
    std::fill_n(best, kStrip / kWidth, splat<V>(kWorst));
    for (int64_t row = 0; row < axis.length; ++row, x += axis.inner) {
      for_each_vector_of<T>(columns, [&](uint64_t i, auto lanes) {
        const V value = read(x + i, lanes);
        rows[i / kWidth] = value > best[i / kWidth] ? splat<IntsOf<V>>(row) : rows[i / kWidth];
        best[i / kWidth] = max(value, best[i / kWidth]);
      });
    }
    for (int64_t i = 0; i < columns; ++i) out[i] = rows[i / kWidth][i % kWidth];
  }

  ElementOf<IntsOf<V>> flip;
};

template <class T>
void find_extremes(const Call& call, bool is_max) {
  const Array input = contiguous_as(call.inputs[0], kDTypeOf<T>);
  const AroundAxis axis(input.shape, call.attributes.integer("axis"));
  using Bits = decltype(Search<T>::flip);
  constexpr Bits kReversal = std::is_integral_v<T> ? -1 : std::numeric_limits<Bits>::min();
  const Search<T> search{is_max ? 0 : kReversal};
  const T* x = input.data<T>();
  int64_t* out = call.outputs[0].data<int64_t>();
  if (axis.inner == 1) {
    return parallel_for(axis.outer, kMemoryGrain / axis.length, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        out[i] = search.along_row(x + i * axis.length, axis.length);
      }
    });
  }
  axis.for_each_strip(search.kStrip, [&](int64_t matrix, int64_t column, int64_t columns) {
    search.down_columns(x + matrix * axis.length * axis.inner + column, axis, columns,
                        out + matrix * axis.inner + column);
  });
}

using Searchable = Types<float, double, int64_t>;

template <bool kIsMax>
void find(const Call& call) {
  if (call.inputs[0].dtype == DType::kFloat16) return find_extremes<Float16>(call, kIsMax);
  if (call.inputs[0].dtype == DType::kBFloat16) return find_extremes<BFloat16>(call, kIsMax);
  Searchable::visit(call.inputs[0].dtype, [&]<class T> { find_extremes<T>(call, kIsMax); });
}

bool accepts(const Call& call) {
  return Searchable::first_input(call) &&
         call.inputs[0].shape[call.attributes.integer("axis")] <= INT32_MAX;
}

const Registration kRegistrations[] = {
    {"argmax", {find<true>, accepts}},
    {"argmin", {find<false>, accepts}},
};

}  // namespace
}  // namespace sampan
