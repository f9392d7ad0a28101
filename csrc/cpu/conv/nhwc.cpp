// Convolution of images that have their channels last, as a plan lays them out for inference.
//
// Each pixel is then a row of a matrix product whose right operand, the filters, is packed once.
// So nothing is transposed on the way in or out.
#include "cpu/conv/nhwc_patches.h"
#include "cpu/conv/partition.h"
#include "cpu/copy.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/pixels.h"

namespace sampan {
namespace {

// From (batch, height, width, channel) to (batch, channel, height, width).
Array as_channels_first(const Array& images) { return images.swapped(2, 3).swapped(1, 2); }

// The layers around this one divide the pixels among the threads. Doing the same keeps each pixel
// in one core's cache, which is worth more than to divide filters that are not much larger.
void multiply_pixels(const Matrix& pixels, const Matrix& filters, const Product& result) {
  const int64_t floats = filters.rows * filters.columns, count = pixels.rows;
  const int64_t threads = task_count(count * (floats + 256), kProductGrain);
  const bool has_large_filters = floats * threads > 4 * count * (filters.rows + filters.columns);
  // A long product hides the moving of its pixels, and must reach the tile unit whole.
  const bool is_long = count * floats > 128 * kProductGrain * threads ||
                       (uses_tile_unit() && count * floats > 16 * kProductGrain);
  if (count < 2 * kTileRows * threads || has_large_filters || is_long)
    return gemm(pixels, filters, result);
  const int64_t pieces = threads * std::clamp<int64_t>(count / threads / 384, 1, 8);
  parallel_pieces(pieces, threads, [&](int64_t piece, int64_t) {
    const Range band = Range{0, count}.part(piece, pieces, count > 256 ? kTileRows : 1);
    if (band.size() <= 0) return;
    gemm_serial(pixels.block(band.begin, 0, band.size(), pixels.columns), filters,
                result.from(band.begin, 0));
  });
}

bool is_pointwise(const Correlation& problem) {
  const auto& [_, down, across] = problem.slides;
  return problem.taps() == 1 && down.stride * across.stride == 1 &&
         down.before + across.before == 0 && problem.pixels() == problem.x.shape.product(2, 5);
}

MapLoop find_activation(const Call& call) {
  const Kernel* kernel = find_kernel(std::string(call.attributes.text("activation")));
  return kernel ? kernel->map_loop : nullptr;
}

void convolution_last(const Call& call) {
  const Array weight = contiguous(call.inputs[1]), bias = contiguous(call.inputs[2]);
  const Array residual = contiguous(call.inputs[3]), &y = call.outputs[0];
  const Epilogue epilogue(call.attributes.text("activation"), find_activation(call), y.data(),
                          residual.data(), call.attributes.real("scale"),
                          call.attributes.real("shift"));
  const Array& x = call.inputs[0];
  Correlation problem =
      describe(as_channels_first(x), as_channels_first(y), weight.shape, call.attributes);
  const int64_t depth = weight.shape.product(1, 4);
  const Filters filters{
      {weight.data(), depth, problem.outputs(), 1, depth, weight.storage->memo.get()}, bias.data()};
  const Product result{y.data(), y.shape[3], {filters.bias}, &epilogue};
  if (problem.groups == 1 && is_pointwise(problem)) {
    const Array rows = pixel_rows(x);
    return multiply_pixels({rows.data(), rows.shape[0], depth, rows.strides[0]}, filters.first,
                           result);
  }
  // An image of a few channels is read where it lies, if it has them first.
  const bool is_thin = problem.groups == 1 && x.shape[3] < 8 && x.strides[2] == 1;
  if (!is_thin) {
    // Axes of size 1 may have any stride in a contiguous array.
    Array dense = contiguous(x);
    dense.strides = Array::describe(x.shape, x.dtype).strides;
    problem =
        describe(as_channels_first(dense), as_channels_first(y), weight.shape, call.attributes);
  }
  problem.epilogue = &epilogue;
  if (problem.groups > 1) return depthwise::correlate(problem, filters);
  if (winograd::suits(problem, filters.first.memo) && winograd::correlate_last(problem, filters))
    return;
  patches::correlate_last(problem, filters.first, result);
}

bool accepts(const Call& call) {
  const Dims& weight = call.inputs[1].shape;
  const int64_t groups = call.attributes.integer("groups");
  if (groups > 1 && (weight[0] != groups || weight[1] != 1)) return false;
  // Padding is limited so that the padded copy is not vastly larger than the image.
  const auto is_modest = [](int64_t size) { return size >= 0 && size <= 64; };
  if (call.attributes.is_none("padding")) {
    const auto dilation = call.attributes.integers("dilation");
    if (!is_modest(weight[2] * dilation[0]) || !is_modest(weight[3] * dilation[1])) return false;
  } else if (!std::ranges::all_of(call.attributes.integers("padding"), is_modest)) {
    return false;
  }
  const std::string_view activation = call.attributes.text("activation");
  const bool is_built_in = activation.empty() || activation == "relu6" || activation == "gelu";
  return all_float32(call) && (is_built_in || find_activation(call));
}

const Registration kRegistration{"convolution_last", {convolution_last, accepts}};

}  // namespace
}  // namespace sampan
