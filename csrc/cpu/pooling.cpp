// Maxima, their positions and averages over windows.
//
// A reducer says what is computed. Its Item is a vector of partial results, in one part or two.
#include <array>
#include <cmath>

#include "cpu/copy.h"
#include "cpu/pooling_windows.h"
#include "cpu/simd.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

struct Maximum {
  using Item = std::array<Vec, 1>;
  static Item identity() { return {splat(-INFINITY)}; }
  static Item read(const float* channel, int64_t at, auto lanes) {
    return {load(channel + at, lanes, -INFINITY)};
  }
  static Item combine(Item a, Item b) { return {a[0] != a[0] ? a[0] : max(a[0], b[0])}; }
  static Vec finish(Item item, Vec) { return item[0]; }
};

struct Average {
  using Item = std::array<Vec, 1>;
  static Item identity() { return {}; }
  static Item read(const float* channel, int64_t at, auto lanes) {
    return {load(channel + at, lanes)};
  }
  static Item combine(Item a, Item b) { return {a[0] + b[0]}; }
  static Vec finish(Item item, Vec divisor) { return item[0] / divisor; }
};

// Its parts hold integers: a rank that orders values with NaN on top, and a position. Ties go to
// the lower position, so the order of combining does not matter.
struct Position {
  using Item = std::array<Vec, 2>;
  static IntVec bits(Vec x) { return std::bit_cast<IntVec>(x); }
  static Item item(IntVec rank, IntVec position) {
    return {std::bit_cast<Vec>(rank), std::bit_cast<Vec>(position)};
  }
  static Item identity() { return item(IntVec{} + INT32_MIN, IntVec{} - 1); }
  static Item read(const float* channel, int64_t at, auto lanes) {
    const Vec value = load(channel + at, lanes);
    const IntVec size = bits(abs(value));
    const IntVec rank = value != value ? INT32_MAX : value < 0 ? -size : size;
    const IntVec position = lane_indices() + static_cast<int32_t>(at);
    if (lanes == kLanes) return item(rank, position);
    const IntVec is_read = lane_indices() < static_cast<int32_t>(lanes);
    return item(is_read ? rank : INT32_MIN, is_read ? position : -1);
  }
  static Item combine(Item a, Item b) {
    const IntVec wins =
        (bits(b[0]) > bits(a[0])) | ((bits(b[0]) == bits(a[0])) & (bits(b[1]) < bits(a[1])));
    return {wins ? b[0] : a[0], wins ? b[1] : a[1]};
  }
  static Vec finish(Item item, Vec) { return item[1]; }
};

// Every kStride-th element from `source` on.
template <int kStride>
Vec load_spaced(const float* source) {
  if constexpr (kStride == 1) {
    return load(source);
  } else {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
      return __builtin_shufflevector(load(source), load(source + kLanes), (kStride * kLane)...);
    }(std::make_integer_sequence<int, kLanes>{});
  }
}

template <class Reducer>
class Pooler {
 public:
  Pooler(const PoolingWindows& windows, const float* input, float* output)
      : windows_(windows), width_(windows.width), input_(input), output_(output) {}

  // Computes the output's rows numbered [begin, end).
  void run(int64_t begin, int64_t end) const {
    if (!width_.is_dense()) return run_sparse(begin, end);
    width_.stride == 1 ? run_dense<1>(begin, end) : run_dense<2>(begin, end);
  }

 private:
  using Item = typename Reducer::Item;
  using Row = PoolingWindows::Row;
  static constexpr int kParts = std::tuple_size_v<Item>;

  const float* channel_of(const Row& row) const {
    return input_ + row.channel * windows_.input_size();
  }

  // Reduces depth and height into padded lines, and then those across, a window to a lane. Doing a
  // batch of lines at a time keeps the second pass from waiting on the stores of the first.
  template <int kStride>
  void run_dense(int64_t begin, int64_t end) const {
    constexpr int64_t kBatch = 8;
    const int64_t count = width_.count(), span = width_.span, before = width_.padding_before;
    const int64_t pitch =
        round_up(std::max(before + width_.size, kStride * count + span), kLanes) + 2 * kLanes;
    const int64_t batch = std::min(kBatch, end - begin);
    const Scratch<> scratch(batch * kParts * pitch);
    const auto put = [&](float* at, const Item& item) {
      for (int part = 0; part < kParts; ++part) store(at + part * pitch, item[part]);
    };
    const auto get = [&](const float* at) {
      Item item;
      for (int part = 0; part < kParts; ++part)
        item[part] = load_spaced<kStride>(at + part * pitch);
      return item;
    };
    const auto line = [&](int64_t number) { return scratch.data() + number * kParts * pitch; };
    for (int64_t number = 0; number < batch; ++number) {
      for (int64_t x = 0; x < pitch; x += kLanes) put(line(number) + x, Reducer::identity());
    }

    float divisors[kBatch];
    int64_t filled = 0;
    float* output = output_ + begin * count;
    const auto finish_lines = [&] {
      for (int64_t number = 0; number < filled; ++number, output += count) {
        for_each_vector(count, [&](int64_t x, auto lanes) {
          const float* const first = line(number) + kStride * x;
          Item item = get(first);
          for (int64_t tap = 1; tap < span; ++tap) item = Reducer::combine(item, get(first + tap));
          const Vec divisor = divisors[number] * load(width_.divisors.data() + x, lanes, 1);
          store(output + x, Reducer::finish(item, divisor), lanes);
        });
      }
      filled = 0;
    };
    windows_.for_each_row(begin, end, [&](const Row& row) {
      const float* const channel = channel_of(row);
      float* const target = line(filled) + before;
      bool is_first = true;
      windows_.for_each_source(row, [&](int64_t offset) {
        for_each_vector(width_.size, [&](int64_t x, auto lanes) {
          Item item = Reducer::read(channel, offset + x, lanes), so_far;
          for (int part = 0; part < kParts; ++part) so_far[part] = load(target + x + part * pitch);
          put(target + x, is_first ? item : Reducer::combine(so_far, item));
        });
        is_first = false;
      });
      if (is_first) {
        for (int64_t x = 0; x < width_.size; x += kLanes) put(target + x, Reducer::identity());
      }
      divisors[filled] = windows_.divisor(row);
      if (++filled == batch) finish_lines();
    });
    finish_lines();
  }

  // Reduces a window at a time, with the lanes along its rows.
  void run_sparse(int64_t begin, int64_t end) const {
    float* output = output_ + begin * width_.count();
    windows_.for_each_row(begin, end, [&](const Row& row) {
      const float* const channel = channel_of(row);
      for (int64_t x = 0; x < width_.count(); ++x) {
        const PoolingAxis::Window window = width_.windows[x];
        Item item = Reducer::identity();
        windows_.for_each_source(row, [&](int64_t offset) {
          const Item run = reduce_run(channel, offset + window.begin, window.end - window.begin);
          item = Reducer::combine(item, run);
        });
        const Vec divisor = splat(windows_.divisor(row) * width_.divisors[x]);
        store(output++, Reducer::finish(combine_lanes(item), divisor), 1);
      }
    });
  }

  [[gnu::always_inline]] static Item reduce_run(const float* channel, int64_t at, int64_t count) {
    if (count > kLongestRun) return reduce_halves(channel, at, count);
    Item item = Reducer::identity();
    for_each_vector(count, [&](int64_t i, auto lanes) {
      item = Reducer::combine(item, Reducer::read(channel, at + i, lanes));
    });
    return item;
  }

  // Summing in halves keeps the rounding error of a long run small.
  static constexpr int64_t kLongestRun = 64 * kLanes;
  [[gnu::noinline]] static Item reduce_halves(const float* channel, int64_t at, int64_t count) {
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
  const float* input_;
  float* output_;
};

template <class Reducer>
void pool(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const Array& output = call.outputs[0];
  const PoolingWindows windows = std::is_same_v<Reducer, Average>
                                     ? averaging_windows(input.shape, output.shape, call.attributes)
                                     : PoolingWindows(input.shape, output.shape, call.attributes);
  const Pooler<Reducer> pooler(windows, input.data(), output.data());
  const int64_t rows = output.numel() / windows.width.count();
  parallel_for(rows, kMemoryGrain / ceil_div(input.numel(), rows),
               [&](int64_t begin, int64_t end) { pooler.run(begin, end); });
}

bool accepts(const Call& call) { return fits_pooling_kernels(call.inputs[0]); }

const Registration kRegistrations[] = {
    {"max_pool", {pool<Maximum>, accepts}},
    {"argmax_pool", {pool<Position>, accepts}},
    {"avg_pool", {pool<Average>, accepts}},
};

}  // namespace
}  // namespace sampan
