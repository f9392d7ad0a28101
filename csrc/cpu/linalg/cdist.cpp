// Distances between rows in the 1-norm or the 2-norm. They come from the differences themselves,
// since the form with a matrix product cancels for points that are close.
#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "cpu/half/registers.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// A tile of sums in registers spans a panel of the rows of `y`.
constexpr int kVectors = 2, kTileRows = 4;
template <class T>
constexpr int kPanel = kVectors * kLanesOf<T>;

template <class T>
struct Points {
  // `like` has the batch axes.
  Points(const Array& given, const Array& like)
      : count(given.shape[given.rank() - 2]), width(given.shape.back()) {
    Dims shape = like.shape;
    shape[shape.size() - 2] = count, shape[shape.size() - 1] = width;
    array = contiguous(given.broadcast_to(shape));
  }

  const T* row(int64_t batch, int64_t i) const {
    return array.data<T>() + (batch * count + i) * width;
  }

  int64_t count, width;
  Array array;
};

// Calls `body(batch, first, columns, panel)` in parallel, with rows of `y` transposed into `panel`.
template <class T, class Body>
void for_each_panel(const Points<T>& x, const Points<T>& y, const Body& body) {
  const int64_t panels = ceil_div(y.count, kPanel<T>),
                batches = y.array.numel() / (y.count * y.width);
  parallel_for(batches * panels, 8 * kMemoryGrain / (kPanel<T> * x.count * x.width),
               [&](int64_t task, int64_t end) {
                 const Scratch<T> panel(y.width * kPanel<T>);
                 for (; task < end; ++task) {
                   const int64_t batch = task / panels, first = task % panels * kPanel<T>;
                   const int64_t columns = std::min<int64_t>(kPanel<T>, y.count - first);
                   if (columns < kPanel<T>) std::fill_n(panel.data(), y.width * kPanel<T>, T{});
                   transpose(y.row(batch, first), y.width, panel.data(), kPanel<T>, y.width,
                             columns);
                   body(batch, first, columns, panel.data());
                 }
               });
}

template <class T>
int64_t lanes_of(int vector, int64_t columns) {
  return std::clamp<int64_t>(columns - vector * kLanesOf<T>, 0, kLanesOf<T>);
}

template <class T, int kPower, class Out = T>
void distances(const Call& call) {
  const Array& out = call.outputs[0];
  const Points<T> x(call.inputs[0], out), y(call.inputs[1], out);
  for_each_panel(x, y, [&](int64_t batch, int64_t first, int64_t columns, const T* panel) {
    for (int64_t top = 0; top < x.count; top += kTileRows) {
      // Past the end, a tile does the last row again.
      const auto row = [&](int i) { return std::min(top + i, x.count - 1); };
      const T* rows[kTileRows];
      for (int i = 0; i < kTileRows; ++i) rows[i] = x.row(batch, row(i));
      Vector<T> sums[kTileRows * kVectors] = {};
      for (int64_t k = 0; k < x.width; ++k) {
#pragma GCC unroll 8
        for (int i = 0; i < kTileRows * kVectors; ++i) {
          const Vector<T> gap =
              rows[i / kVectors][k] - load(panel + k * kPanel<T> + i % kVectors * kLanesOf<T>);
          sums[i] += kPower == 1 ? abs(gap) : gap * gap;
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows * kVectors; ++i) {
        Out* target = out.data<Out>() + (batch * x.count + row(i / kVectors)) * y.count + first;
        const int64_t lanes = lanes_of<T>(i % kVectors, columns);
        if (!lanes) continue;
        const Vector<T> distance = kPower == 1 ? sums[i] : sqrt(sums[i]);
        if constexpr (Half<Out>) {
          store_narrow(target + i % kVectors * kLanes, distance, lanes);
        } else {
          store(target + i % kVectors * kLanesOf<T>, distance, lanes);
        }
      }
    }
  });
}

// The gradient of `y`.
template <class T, int kPower>
void distances_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), distance = contiguous(call.inputs[3]);
  const Points<T> x(call.inputs[1], distance), y(call.inputs[2], distance);
  for_each_panel(x, y, [&](int64_t batch, int64_t first, int64_t columns, T* panel) {
    const Scratch<Vector<T>> weights(x.count * kVectors);
    for (int64_t i = 0; i < x.count * kVectors; ++i) {
      const int64_t lanes = lanes_of<T>(i % kVectors, columns);
      const int64_t at = (batch * x.count + i / kVectors) * y.count + first +
                         (lanes ? i % kVectors * kLanesOf<T> : 0);
      const Vector<T> grad = load(gradient.data<T>() + at, lanes),
                      length = load(distance.data<T>() + at, lanes);
      weights[i] = kPower == 1 ? grad : length == 0 ? Vector<T>{} : grad / length;
    }
    for (int64_t top = 0; top < x.width; top += kTileRows) {
      int64_t axes[kTileRows];
      for (int i = 0; i < kTileRows; ++i) axes[i] = std::min(top + i, x.width - 1);
      const auto own = [&](int i) {
        return panel + axes[i / kVectors] * kPanel<T> + i % kVectors * kLanesOf<T>;
      };
      Vector<T> sums[kTileRows * kVectors] = {};
      const T* point = x.row(batch, 0);
      for (int64_t row = 0; row < x.count; ++row, point += x.width) {
#pragma GCC unroll 8
        for (int i = 0; i < kTileRows * kVectors; ++i) {
          const Vector<T> gap = point[axes[i / kVectors]] - load(own(i));
          const Vector<T> slope = kPower == 2 ? gap
                                  : gap != 0  ? with_sign_of(gap, splat<Vector<T>>(1))
                                              : Vector<T>{};
          sums[i] -= weights[row * kVectors + i % kVectors] * slope;
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows * kVectors; ++i) store(own(i), sums[i]);
    }
    transpose(panel, kPanel<T>, call.outputs[0].data<T>() + (batch * y.count + first) * y.width,
              y.width, columns, y.width);
  });
}

template <class T>
void cdist(const Call& call) {
  (call.attributes.integer("p") == 1 ? distances<T, 1> : distances<T, 2>)(call);
}

// The result is much larger than the points, so only they get float32 copies.
template <Half Out>
constexpr Kernel kHalfDistances{
    widening_the_rest<distances<float, 2, Out>, StoredOperands{0, 1}>, [](const Call& call) {
      return Float32::all_operands(call) && call.outputs[0].dtype == kDTypeOf<Out> &&
             call.attributes.integer("p") == 2;
    }};

template <class T>
void cdist_grad(const Call& call) {
  (call.attributes.integer("p") == 1 ? distances_grad<T, 1> : distances_grad<T, 2>)(call);
}

const Registration kRegistrations[] = {
    {"cdist", {cdist<float>, all_float32}},
    {"cdist", kHalfDistances<Float16>},
    {"cdist", kHalfDistances<BFloat16>},
    {"cdist_grad", {cdist_grad<float>, all_float32}},
    {"cdist", {cdist<double>, Types<double>::all_operands}},
    {"cdist_grad", {cdist_grad<double>, Types<double>::all_operands}},
};

}  // namespace
}  // namespace sampan
