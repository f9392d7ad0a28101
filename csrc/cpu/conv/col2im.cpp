// The transpose of a correlation, as a matrix product whose rows are added back into the image.
#include "cpu/conv/correlation.h"
#include "cpu/copy.h"
#include "cpu/gemm/gemm.h"

namespace sampan::col2im {
namespace {

// The floats of a band of patches, which stays in the second-level cache.
constexpr int64_t kBandFloats = 32 << 10;

// The taps along an axis that fall inside the image, for the window at one position.
struct Overlap {
  Overlap(const Slide& slide, int64_t position, int64_t size)
      : origin(position * slide.stride - slide.before),
        begin(origin < 0 ? ceil_div(-origin, slide.dilation) : 0),
        end(origin < size ? std::min(slide.taps, ceil_div(size - origin, slide.dilation)) : 0) {}

  int64_t origin, begin, end;
};

void add_patch(const Correlation& forward, int64_t pixel, const float* patch, float* planes) {
  const auto& [deep, down, across] = forward.slides;
  const Dims &x = forward.x.shape, &y = forward.y.shape;
  const Overlap depths(deep, pixel / y[4] / y[3], x[2]), rows(down, pixel / y[4] % y[3], x[3]);
  const Overlap columns(across, pixel % y[4], x[4]);
  const int64_t gap = across.dilation;
  for (int64_t channel = 0; channel < forward.inputs(); ++channel) {
    for (int64_t d = depths.begin; d < depths.end; ++d) {
      const int64_t slice = channel * x[2] + depths.origin + d * deep.dilation;
      for (int64_t r = rows.begin; r < rows.end; ++r) {
        const float* taps = patch + ((channel * deep.taps + d) * down.taps + r) * across.taps;
        float* row = planes + (slice * x[3] + rows.origin + r * down.dilation) * x[4];
        for (int64_t c = columns.begin; c < columns.end; ++c) {
          row[columns.origin + c * gap] += taps[c];
        }
      }
    }
  }
}

}  // namespace

bool suits(const Correlation& forward) {
  // The other method computes every tap for this many times as many pixels.
  double waste = 1;
  for (int axis = 0; axis < 3; ++axis) {
    waste *=
        1.0 * forward.x.shape[axis + 2] / forward.slides[axis].stride / forward.y.shape[axis + 2];
  }
  return waste > 3;
}

void correlate_transposed(const Correlation& forward, const Array& given, const float* bias) {
  const Array y = contiguous(forward.y), weight = contiguous(given);
  const int64_t pixels = forward.pixels(), outputs = forward.outputs(), inputs = forward.inputs();
  const int64_t patch = forward.patch_size(), plane = forward.x.shape.product(2, 5);
  const int64_t band = std::min(pixels, std::max<int64_t>(kBandFloats / patch, 12));
  const int64_t grain = kProductGrain / (pixels * patch * outputs);
  parallel_for(forward.batch() * forward.groups, grain, [&](int64_t begin, int64_t end) {
    const Scratch<> patches(band * patch);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task % forward.groups;
      float* planes = forward.x.data() + task * inputs * plane;
      for (int64_t c = 0; c < inputs; ++c) {
        std::fill_n(planes + c * plane, plane, bias ? bias[group * inputs + c] : 0);
      }
      const Matrix gradient{y.data() + task * outputs * pixels, pixels, outputs, 1, pixels};
      const Matrix filters{weight.data() + group * outputs * patch, outputs, patch, patch};
      for (int64_t top = 0; top < pixels; top += band) {
        const Matrix rows = gradient.clipped(top, 0, band, outputs);
        gemm_serial(rows, filters, {patches.data(), patch});
        for (int64_t i = 0; i < rows.rows; ++i) {
          add_patch(forward, top + i, patches.data() + i * patch, planes);
        }
      }
    }
  });
}

}  // namespace sampan::col2im
