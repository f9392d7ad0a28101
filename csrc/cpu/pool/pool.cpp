// Maxima, their positions and averages over windows.
//
// A reducer says what is computed. Its Item is a vector of partial results, in one part or two.
// `combine` joins any two, and `extend` may assume that the second is from later in the input.
#include <array>
#include <cmath>

#include "cpu/copy.h"
#include "cpu/half/registers.h"
#include "cpu/pool/windows.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

template <int kValue>
using Constant = std::integral_constant<int, kValue>;

struct Maximum {
  using Item = std::array<Vec, 1>;
  static Item identity() { return {splat(-INFINITY)}; }
  static Item read(const auto* channel, int64_t at, auto lanes) {
    return {load_wide(channel + at, lanes, -INFINITY)};
  }
  static Item combine(Item a, Item b) { return {a[0] != a[0] ? a[0] : max(a[0], b[0])}; }
  static Item extend(Item a, Item b) { return combine(a, b); }
  static Vec finish(Item item, Vec) { return item[0]; }
};

struct Average {
  using Item = std::array<Vec, 1>;
  static Item identity() { return {}; }
  static Item read(const auto* channel, int64_t at, auto lanes) {
    return {load_wide(channel + at, lanes)};
  }
  static Item combine(Item a, Item b) { return {a[0] + b[0]}; }
  static Item extend(Item a, Item b) { return combine(a, b); }
  static Vec finish(Item item, Vec divisor) { return item[0] / divisor; }
};

// Its parts hold integers: a rank that orders values with NaN on top, and a position. Ties go to
// the lower position.
struct Position {
  using Item = std::array<Vec, 2>;
  static IntVec bits(Vec x) { return std::bit_cast<IntVec>(x); }
  static Item item(IntVec rank, IntVec position) {
    return {std::bit_cast<Vec>(rank), std::bit_cast<Vec>(position)};
  }
  static Item identity() { return item(IntVec{} + INT32_MIN, IntVec{} - 1); }
  [[gnu::always_inline]] static Item read(const auto* channel, int64_t at, auto lanes) {
    const Vec value = load_wide(channel + at, lanes);
    const IntVec size = bits(abs(value));
    const IntVec rank = value != value ? INT32_MAX : value < 0 ? -size : size;
    const IntVec position = lane_indices() + static_cast<int32_t>(at);
    if (lanes == kLanes) return item(rank, position);
    const IntVec is_read = lane_indices() < static_cast<int32_t>(lanes);
    return item(is_read ? rank : INT32_MIN, is_read ? position : -1);
  }
  static Item choose(IntVec takes_b, Item a, Item b) {
    return {takes_b ? b[0] : a[0], takes_b ? b[1] : a[1]};
  }
  static Item combine(Item a, Item b) {
    const IntVec wins_tie = (bits(b[0]) == bits(a[0])) & (bits(b[1]) < bits(a[1]));
    return choose((bits(b[0]) > bits(a[0])) | wins_tie, a, b);
  }
  static Item extend(Item a, Item b) { return choose(bits(b[0]) > bits(a[0]), a, b); }
  static Vec finish(Item item, Vec) { return item[1]; }
};

// Every `stride`-th element from `source` on. kStride is that stride, or zero for any.
template <int kStride>
Vec load_spaced(const float* source, int64_t stride) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    if constexpr (kStride == 0) {
      return Vec{source[kLane * stride]...};
    } else {
      return __builtin_shufflevector(load(source), load(source + kLanes), (kStride * kLane)...);
    }
  }(std::make_integer_sequence<int, kLanes>{});
}

template <class Reducer, class In>
class Pooler {
 public:
  // A position's bits pass through as a float32's.
  using Out = std::conditional_t<std::is_same_v<Reducer, Position>, float, In>;

  Pooler(const PoolingWindows& windows, const In* input, void* output)
      : windows_(windows),
        width_(windows.width),
        input_(input),
        output_(static_cast<Out*>(output)) {}

  // Computes the output's rows numbered [begin, end).
  [[gnu::noinline]] void run(int64_t begin, int64_t end) const {
    if (windows_.is_global()) return run_global(begin, end);
    width_.is_dense() ? run_dense(begin, end) : run_sparse(begin, end);
  }

 private:
  using Item = typename Reducer::Item;
  using Row = PoolingWindows::Row;
  static constexpr int kParts = std::tuple_size_v<Item>;

  // A row of items in memory, with each part `pitch` elements after the one before.
  struct Line {
    float* data;
    int64_t pitch;

    void put(int64_t x, const Item& item) const {
      for (int part = 0; part < kParts; ++part) store(data + part * pitch + x, item[part]);
    }
    void clear(int64_t count) const {
      for (int64_t x = 0; x < count; x += kLanes) put(x, Reducer::identity());
    }
    template <int kStride>
    Item get(int64_t x, int64_t stride) const {
      Item item;
      for (int part = 0; part < kParts; ++part) {
        item[part] = load_spaced<kStride>(data + part * pitch + x, stride);
      }
      return item;
    }
  };

  const In* channel_of(const Row& row) const {
    return input_ + row.channel * windows_.input_size();
  }

  // Reduces depth and height into padded lines, and then those across, a window to a lane. Doing a
  // batch of lines at a time keeps the second pass from waiting on the stores of the first.
  void run_dense(int64_t begin, int64_t end) const {
    constexpr int64_t kBatch = 8;
    const int64_t count = width_.count(), stride = width_.stride, before = width_.padding_before;
    const int64_t reach =
        std::max(before + width_.size, stride * round_up(count, kLanes) + width_.span);
    const int64_t pitch = round_up(reach, kLanes) + kLanes, batch = std::min(kBatch, end - begin);
    const Scratch<> scratch(batch * kParts * pitch);
    const auto line = [&](int64_t number, int64_t start = 0) {
      return Line{scratch.data() + number * kParts * pitch + start, pitch};
    };
    for (int64_t number = 0; number < batch; ++number) line(number).clear(pitch);

    const auto reduce_across = stride == 1   ? &Pooler::reduce_line<1>
                               : stride == 2 ? &Pooler::reduce_line<2>
                                             : &Pooler::reduce_line<0>;
    float divisors[kBatch];
    int64_t filled = 0, done = begin;
    windows_.for_each_row(begin, end, [&](const Row& row) {
      reduce_sources(row, line(filled, before));
      divisors[filled++] = windows_.divisor(row);
      if (filled < batch && done + filled < end) return;
      for (int64_t number = 0; number < filled; ++number) {
        (this->*reduce_across)(line(number), divisors[number], output_ + done++ * count);
      }
      filled = 0;
    });
  }

  [[gnu::noinline]] void reduce_sources(const Row& row, Line line) const {
    const int64_t size = width_.size, slice = windows_.height.size * size;
    const In* const channel = channel_of(row);
    const auto [front, back] = windows_.depth.windows[row.z];
    const auto [top, bottom] = windows_.height.windows[row.y];
    const int64_t first = front * slice + top * size, rows = bottom - top, slices = back - front;
    const auto reduce = [&](auto slice_count, auto row_count) {
      for_each_vector(size, [=](int64_t x, auto lanes) {
        Item item = Reducer::read(channel, first + x, lanes);
        for (int64_t z = 0; z < slice_count; ++z) {
          for (int64_t y = z == 0; y < row_count; ++y) {
            const int64_t at = first + z * slice + y * size + x;
            item = Reducer::extend(item, Reducer::read(channel, at, lanes));
          }
        }
        line.put(x, item);
      });
    };
    if (slices == 0 || rows == 0) return line.clear(size);
    // The usual heights get unrolled loops.
    if (slices == 1 && rows == 2) return reduce(Constant<1>{}, Constant<2>{});
    if (slices == 1 && rows == 3) return reduce(Constant<1>{}, Constant<3>{});
    reduce(slices, rows);
  }

  template <int kStride>
  void reduce_line(Line line, float divisor, Out* output) const {
    const int64_t stride = width_.stride, span = width_.span;
    const float* const divisors = width_.divisors.data();
    store_each(output, width_.count(), [=](int64_t x, auto lanes) {
      Item item = line.template get<kStride>(stride * x, stride);
      for (int64_t tap = 1; tap < span; ++tap) {
        item = Reducer::combine(item, line.template get<kStride>(stride * x + tap, stride));
      }
      return Reducer::finish(item, divisor * load(divisors + x, lanes, 1));
    });
  }

  void run_global(int64_t begin, int64_t end) const {
    const int64_t size = width_.size;
    const Vec divisor = splat(windows_.divisor({}) * width_.divisors[0]);
    for (int64_t channel = begin; channel < end; ++channel) {
      const Item item = combine_lanes(reduce_run(input_ + channel * size, 0, size));
      store_narrow(output_ + channel, Reducer::finish(item, divisor), 1);
    }
  }

  // Reduces a window at a time, with the lanes along its rows.
  void run_sparse(int64_t begin, int64_t end) const {
    Out* output = output_ + begin * width_.count();
    windows_.for_each_row(begin, end, [&](const Row& row) {
      const In* const channel = channel_of(row);
      for (int64_t x = 0; x < width_.count(); ++x) {
        const PoolingAxis::Window window = width_.windows[x];
        Item item = Reducer::identity();
        windows_.for_each_source(row, [&](int64_t offset) {
          const Item run = reduce_run(channel, offset + window.begin, window.end - window.begin);
          item = Reducer::combine(item, run);
        });
        const Vec divisor = splat(windows_.divisor(row) * width_.divisors[x]);
        store_narrow(output++, Reducer::finish(combine_lanes(item), divisor), 1);
      }
    });
  }

  [[gnu::always_inline]] static Item reduce_run(const In* channel, int64_t at, int64_t count) {
    if (count > kLongestRun) return reduce_halves(channel, at, count);
    // Two partial results take turns, so that neither waits on its last step.
    Item item = Reducer::identity(), other = item;
    for_each_vector(count, [&](int64_t i, auto lanes) {
      item = std::exchange(other, Reducer::extend(item, Reducer::read(channel, at + i, lanes)));
    });
    return Reducer::combine(item, other);
  }

  // Summing in halves keeps the rounding error of a long run small.
  static constexpr int64_t kLongestRun = 64 * kLanes;
  [[gnu::noinline]] static Item reduce_halves(const In* channel, int64_t at, int64_t count) {
    const int64_t half = round_up(count / 2, kLanes);
    return Reducer::combine(reduce_run(channel, at, half),
                            reduce_run(channel, at + half, count - half));
  }

  template <int kDistance = kLanes / 2>
  static Item combine_lanes(Item item) {
    if constexpr (kDistance == 0) {
      return item;
    } else {
      Item swapped;
      for (int part = 0; part < kParts; ++part) swapped[part] = swap_lanes<kDistance>(item[part]);
      return combine_lanes<kDistance / 2>(Reducer::combine(item, swapped));
    }
  }

  const PoolingWindows& windows_;
  const PoolingAxis& width_;
  const In* input_;
  Out* output_;
};

template <class Reducer>
void pool(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const Array& output = call.outputs[0];
  const PoolingWindows windows = std::is_same_v<Reducer, Average>
                                     ? averaging_windows(input.shape, output.shape, call.attributes)
                                     : PoolingWindows(input.shape, output.shape, call.attributes);
  const int64_t rows = output.numel() / windows.width.count();
  visit_storage(input.dtype, [&]<class T> {
    const Pooler<Reducer, T> pooler(windows, input.data<T>(), output.address);
    parallel_for(rows, kMemoryGrain / ceil_div(input.numel(), rows),
                 [&](int64_t begin, int64_t end) { pooler.run(begin, end); });
  });
}

bool accepts(const Call& call) {
  const Array& x = call.inputs[0];
  return fits_pooling_kernels(Array::describe(x.shape, compute_dtype(x.dtype)));
}

const Registration kRegistrations[] = {
    {"max_pool", {pool<Maximum>, accepts}},
    {"argmax_pool", {pool<Position>, accepts}},
    {"avg_pool", {pool<Average>, accepts}},
};

}  // namespace
}  // namespace sampan
