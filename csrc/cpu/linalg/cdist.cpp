// Distances between rows in the 1-norm or the 2-norm. They come from the differences themselves,
// since the form with a matrix product cancels for points that are close.
#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// A tile of sums in registers spans a panel of the rows of `y`.
constexpr int kVectors = 2, kPanel = kVectors * kLanes, kTileRows = 4;

struct Points {
  // `like` has the batch axes.
  Points(const Array& given, const Array& like)
      : count(given.shape[given.rank() - 2]), width(given.shape.back()) {
    Dims shape = like.shape;
    shape[shape.size() - 2] = count, shape[shape.size() - 1] = width;
    array = contiguous(given.broadcast_to(shape));
  }

  const float* row(int64_t batch, int64_t i) const {
    return array.data() + (batch * count + i) * width;
  }

  int64_t count, width;
  Array array;
};

// Calls `body(batch, first, columns, panel)` in parallel, with rows of `y` transposed into `panel`.
template <class Body>
void for_each_panel(const Points& x, const Points& y, const Body& body) {
  const int64_t panels = ceil_div(y.count, kPanel), batches = y.array.numel() / (y.count * y.width);
  parallel_for(batches * panels, 8 * kMemoryGrain / (kPanel * x.count * x.width),
               [&](int64_t task, int64_t end) {
                 const Scratch panel(y.width * kPanel);
                 for (; task < end; ++task) {
                   const int64_t batch = task / panels, first = task % panels * kPanel;
                   const int64_t columns = std::min<int64_t>(kPanel, y.count - first);
                   if (columns < kPanel) std::fill_n(panel.data(), y.width * kPanel, 0.0f);
                   transpose(y.row(batch, first), y.width, panel.data(), kPanel, y.width, columns);
                   body(batch, first, columns, panel.data());
                 }
               });
}

int64_t lanes_of(int vector, int64_t columns) {
  return std::clamp<int64_t>(columns - vector * kLanes, 0, kLanes);
}

template <int kPower>
void distances(const Call& call) {
  const Array& out = call.outputs[0];
  const Points x(call.inputs[0], out), y(call.inputs[1], out);
  for_each_panel(x, y, [&](int64_t batch, int64_t first, int64_t columns, const float* panel) {
    for (int64_t top = 0; top < x.count; top += kTileRows) {
      // Past the end, a tile does the last row again.
      const auto row = [&](int i) { return std::min(top + i, x.count - 1); };
      const float* rows[kTileRows];
      for (int i = 0; i < kTileRows; ++i) rows[i] = x.row(batch, row(i));
      Vec sums[kTileRows * kVectors] = {};
      for (int64_t k = 0; k < x.width; ++k) {
#pragma GCC unroll 8
        for (int i = 0; i < kTileRows * kVectors; ++i) {
          const Vec gap = rows[i / kVectors][k] - load(panel + k * kPanel + i % kVectors * kLanes);
          sums[i] += kPower == 1 ? abs(gap) : gap * gap;
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows * kVectors; ++i) {
        float* target = out.data() + (batch * x.count + row(i / kVectors)) * y.count + first;
        const int64_t lanes = lanes_of(i % kVectors, columns);
        if (lanes)
          store(target + i % kVectors * kLanes, kPower == 1 ? sums[i] : sqrt(sums[i]), lanes);
      }
    }
  });
}

// The gradient of `y`.
template <int kPower>
void distances_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), distance = contiguous(call.inputs[3]);
  const Points x(call.inputs[1], distance), y(call.inputs[2], distance);
  for_each_panel(x, y, [&](int64_t batch, int64_t first, int64_t columns, float* panel) {
    const Scratch<Vec> weights(x.count * kVectors);
    for (int64_t i = 0; i < x.count * kVectors; ++i) {
      const int64_t lanes = lanes_of(i % kVectors, columns);
      const int64_t at =
          (batch * x.count + i / kVectors) * y.count + first + (lanes ? i % kVectors * kLanes : 0);
      const Vec grad = load(gradient.data() + at, lanes),
                length = load(distance.data() + at, lanes);
      weights[i] = kPower == 1 ? grad : length == 0 ? Vec{} : grad / length;
    }
    for (int64_t top = 0; top < x.width; top += kTileRows) {
      int64_t axes[kTileRows];
      for (int i = 0; i < kTileRows; ++i) axes[i] = std::min(top + i, x.width - 1);
      const auto own = [&](int i) {
        return panel + axes[i / kVectors] * kPanel + i % kVectors * kLanes;
      };
      Vec sums[kTileRows * kVectors] = {};
      const float* point = x.row(batch, 0);
      for (int64_t row = 0; row < x.count; ++row, point += x.width) {
#pragma GCC unroll 8
        for (int i = 0; i < kTileRows * kVectors; ++i) {
          const Vec gap = point[axes[i / kVectors]] - load(own(i));
          const Vec slope = kPower == 2 ? gap : gap != 0 ? with_sign_of(gap, splat(1)) : Vec{};
          sums[i] -= weights[row * kVectors + i % kVectors] * slope;
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows * kVectors; ++i) store(own(i), sums[i]);
    }
    transpose(panel, kPanel, call.outputs[0].data() + (batch * y.count + first) * y.width, y.width,
              columns, y.width);
  });
}

void cdist(const Call& call) {
  (call.attributes.integer("p") == 1 ? distances<1> : distances<2>)(call);
}

void cdist_grad(const Call& call) {
  (call.attributes.integer("p") == 1 ? distances_grad<1> : distances_grad<2>)(call);
}

const Registration kRegistrations[] = {
    {"cdist", {cdist, all_float32}},
    {"cdist_grad", {cdist_grad, all_float32}},
};

}  // namespace
}  // namespace sampan
