// Resizes one output row at a time: it blends the input rows that the row draws on, and then picks
// and weighs along the blend. ops/interpolation.py defines the taps.
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "cpu/copy.h"
#include "cpu/simd/simd.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

float cubic_weight(float distance) {
  constexpr float kSlope = -0.75f;
  if (distance <= 1) return ((kSlope + 2) * distance - (kSlope + 3)) * distance * distance + 1;
  return kSlope * (((distance - 5) * distance + 8) * distance - 4);
}

// Keeps a product from being fused with the sum after it, which could pick another neighbour.
float rounded(float value) {
  const volatile float stored = value;
  return stored;
}

// Tap `t` of output `i` along one axis is at `t * count + i`.
struct Taps {
  // An axis that the tensor does not have.
  Taps() : places{0}, weights{1} {}

  Taps(const Call& call, int axis)
      : size(call.inputs[0].shape[axis]), count(call.outputs[0].shape[axis]) {
    const std::string_view mode = call.attributes.text("mode");
    const std::string_view alignment = call.attributes.text("alignment");
    const std::span<const double> scales = call.attributes.reals("scales");
    float ratio = float(size) / float(count);
    const bool is_resized = call.inputs[0].shape != call.outputs[0].shape;
    if (!scales.empty() && is_resized) ratio = 1 / float(scales[axis - 2]);
    if (alignment == "corners") ratio = count > 1 ? float(size - 1) / float(count - 1) : 0;
    if (count == 1 && call.inputs[0].rank() == 4) ratio = 0;

    width = mode == "nearest" ? 1 : mode == "linear" ? 2 : 4;
    places.resize(width * count), weights.resize(width * count);
    const float shift = alignment == "centers" ? 0.5f : 0;
    for (int64_t i = 0; i < count; ++i) {
      float place = rounded((float(i) + shift) * ratio) - shift;
      if (width == 1 && alignment != "origin") place += 0.5f;
      const float below = std::floor(place);
      for (int tap = 0; tap < width; ++tap) {
        const int offset = tap - (width == 4);
        const float distance = std::abs(place - below - float(offset));
        places[tap * count + i] = std::clamp<int64_t>(int64_t(below) + offset, 0, size - 1);
        weights[tap * count + i] = width == 4 ? cubic_weight(distance) : 1 - distance;
      }
    }
  }

  int64_t size = 1, count = 1;
  int width = 1;
  std::vector<int64_t> places;
  std::vector<float> weights;
};

template <int kWidth>
void resize_row(const Taps& taps, const float* __restrict row, float* __restrict out) {
  for (int64_t i = 0; i < taps.count; ++i) {
    float total = kWidth == 1 ? row[taps.places[i]] : 0;
    for (int tap = 0; kWidth > 1 && tap < kWidth; ++tap)
      total += row[taps.places[tap * taps.count + i]] * taps.weights[tap * taps.count + i];
    out[i] = total;
  }
}

void interpolate(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  std::array<Taps, 3> axes;
  for (int axis = 2; axis < x.rank(); ++axis) axes[axis + 3 - x.rank()] = Taps(call, axis);
  const Taps &depth = axes[0], &height = axes[1], &width = axes[2];

  const int64_t rows = call.outputs[0].numel() / width.count;
  parallel_for(rows, ceil_div(kMemoryGrain, width.count), [&](int64_t begin, int64_t end) {
    std::vector<float> blend(width.size);
    const float* previous = nullptr;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t h = row % height.count, d = row / height.count % depth.count;
      const int64_t plane = row / height.count / depth.count;
      const auto source = [&](int64_t at_depth, int64_t at_height) {
        const int64_t slab = plane * depth.size + depth.places[at_depth];
        return x.data() + (slab * height.size + height.places[at_height]) * width.size;
      };
      float* out = call.outputs[0].data() + row * width.count;
      if (width.width == 1) {
        if (source(d, h) == previous) {
          std::memcpy(out, out - width.count, width.count * sizeof(float));
        } else {
          resize_row<1>(width, previous = source(d, h), out);
        }
        continue;
      }
      std::ranges::fill(blend, 0.0f);
      for (int64_t i = d; i < std::ssize(depth.places); i += depth.count) {
        for (int64_t j = h; j < std::ssize(height.places); j += height.count) {
          const float* input = source(i, j);
          const float weight = depth.weights[i] * height.weights[j];
          for_each_vector(width.size, [&](int64_t k, auto lanes) {
            store(&blend[k], load(&blend[k], lanes) + load(input + k, lanes) * weight, lanes);
          });
        }
      }
      (width.width == 2 ? resize_row<2> : resize_row<4>)(width, blend.data(), out);
    }
  });
}

const Registration kInterpolate{"interpolate", {interpolate, all_float32}};

}  // namespace
}  // namespace sampan
