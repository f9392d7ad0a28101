// Joins the channels of images that have them last. A thread takes whole pixels, as it does in the
// convolutions before and after.
#include <vector>

#include "cpu/elementwise/relu.h"
#include "cpu/gemm/matrix.h"
#include "cpu/pixels.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

struct Part {
  const float* data;
  int64_t stride, channels;
};

// Calls `body(parts, begin, end)` on ranges of pixels that fit the first-level cache.
void for_each_tile(std::span<const Array> images, const Array& y, const auto& body) {
  constexpr int64_t kTile = 4096;
  std::vector<Array> matrices;
  std::vector<Part> parts;
  matrices.reserve(images.size());
  parts.reserve(images.size());
  for (const Array& image : images) {
    const Array& rows = matrices.emplace_back(pixel_rows(image));
    parts.push_back({rows.data(), rows.strides[0], rows.shape[1]});
  }
  const int64_t channels = y.shape.back(), height = ceil_div(kTile, channels);
  parallel_for(y.numel() / channels, kMemoryGrain / 2 / channels, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += height) body(parts, begin, std::min(begin + height, end));
  });
}

void normalize(const Matrix source, const float* scale, const float* shift, bool rectifies,
               float* target, int64_t row_stride) {
  for (int64_t i = 0; i < source.rows; ++i, target += row_stride) {
    for_each_vector(source.columns, [&](int64_t c, auto lanes) {
      // All are loaded first. A branch inside the sum would keep some copies of it from fusing.
      const Vec x = load(source.row(i) + c, lanes);
      const Vec factor = load(scale + c, lanes), term = load(shift + c, lanes);
      const Vec value = x * factor + term;
      store(target + c, rectifies ? relu(value) : value, lanes);
    });
  }
}

void concat_last(const Call& call) {
  const size_t count = call.inputs.size() - 2;
  const Array scales = contiguous(call.inputs[count]), shifts = contiguous(call.inputs[count + 1]);
  const Array& y = call.outputs[0];
  const bool rectifies = call.attributes.flag("rectify");
  const int64_t channels = y.shape.back();
  for_each_tile(call.inputs.first(count), y, [&](const auto& parts, int64_t begin, int64_t end) {
    int64_t first = 0;
    for (const Part& part : parts) {
      const Matrix source{part.data + begin * part.stride, end - begin, part.channels, part.stride};
      float* const target = y.data() + begin * channels + first;
      if (scales) {
        normalize(source, scales.data() + first, shifts.data() + first, rectifies, target,
                  channels);
      } else {
        copy_matrix(source, target, channels);
      }
      first += part.channels;
    }
  });
}

// The first or the second halves of `a` and `b`, a lane of each in turn.
template <int kHalf>
Vec zip_lanes(Vec a, Vec b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, (kLane % 2 * kLanes + kHalf * kLanes / 2 + kLane / 2)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

void interleave_last(const Call& call) {
  const Array& y = call.outputs[0];
  for_each_tile(call.inputs, y, [&](const auto& parts, int64_t begin, int64_t end) {
    const int64_t count = parts.size(), channels = parts[0].channels;
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      float* target = y.data() + pixel * count * channels;
      const auto row = [&](int64_t part) { return parts[part].data + pixel * parts[part].stride; };
      if (count == 2 && channels >= kLanes) {
        const float *first = row(0), *second = row(1);
        for (int64_t lane = 0; lane < channels; lane += kLanes) {
          const int64_t c = std::min(lane, channels - kLanes);
          const Vec a = load(first + c), b = load(second + c);
          store(target + 2 * c, zip_lanes<0>(a, b));
          store(target + 2 * c + kLanes, zip_lanes<1>(a, b));
        }
        continue;
      }
      for (int64_t part = 0; part < count; ++part) {
        const float* source = row(part);
        for (int64_t c = 0; c < channels; ++c) target[c * count + part] = source[c];
      }
    }
  });
}

const Registration kRegistrations[] = {
    {"concat_last", {concat_last, all_float32}},
    {"interleave_last", {interleave_last, all_float32}},
};

}  // namespace
}  // namespace sampan
