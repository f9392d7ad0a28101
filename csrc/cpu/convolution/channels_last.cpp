// Convolution of images that have their channels last, as a plan lays them out for inference.
//
// Each pixel is then a row of a matrix product whose right operand, the filters, is packed once.
// So nothing is transposed on the way in or out.
#include <vector>

#include "cpu/convolution/correlation.h"
#include "cpu/convolution/sharing.h"
#include "cpu/copy.h"

namespace sampan {
namespace {

// Windows whose offsets are listed together.
constexpr int64_t kChunk = 384;

// From (batch, height, width, channel) to (batch, channel, height, width).
Array as_channels_first(const Array& images) { return images.swapped(2, 3).swapped(1, 2); }

// Returns what the windows cover of the padded `x`, with the channels where `x` has them.
Array padded(const Correlation& problem) {
  Array x = problem.x;
  const int64_t height = problem.extent(1), width = problem.extent(2);
  const int64_t top = problem.slides[1].before, left = problem.slides[2].before;
  if (top == 0 && left == 0 && height <= x.shape[3] && width <= x.shape[4]) return x;
  const Array result = x.strides[1] == 1 ? Array::empty({x.shape[0], 1, height, width, x.shape[1]})
                                               .swapped(3, 4)
                                               .swapped(2, 3)
                                               .swapped(1, 2)
                                         : Array::empty({x.shape[0], x.shape[1], 1, height, width});
  const int64_t rows = std::clamp<int64_t>(height - top, 0, x.shape[3]);
  const int64_t columns = std::clamp<int64_t>(width - left, 0, x.shape[4]);
  const auto clear = [&](int axis, int64_t start, int64_t count) {
    const Array border = result.narrowed(axis, start, count);
    if (count > 0) copy(Array::shared_zeros({}, DType::kFloat32), border);
  };
  clear(3, 0, std::min(top, height));
  clear(4, 0, std::min(left, width));
  if (top + rows < height) clear(3, top + rows, height - top - rows);
  if (left + columns < width) clear(4, left + columns, width - left - columns);
  if (rows * columns > 0) {
    copy(x.narrowed(3, 0, rows).narrowed(4, 0, columns),
         result.narrowed(3, top, rows).narrowed(4, left, columns));
  }
  return result;
}

void multiply_patches(const Correlation& problem, const Filters& filters, const Product& result) {
  const Array x = padded(problem);
  const Slide down = problem.slides[1], across = problem.slides[2];
  std::vector<int64_t> taps;
  taps.reserve(problem.patch_size());
  for (int64_t channel = 0; channel < x.shape[1]; ++channel) {
    for (int64_t i = 0; i < down.taps; ++i) {
      for (int64_t j = 0; j < across.taps; ++j) {
        taps.push_back(channel * x.strides[1] + i * down.dilation * x.strides[3] +
                       j * across.dilation * x.strides[4]);
      }
    }
  }
  const int64_t height = problem.y.shape[3], width = problem.y.shape[4];
  const Sharing sharing(1, problem.batch() * problem.pixels(), problem.outputs(),
                        problem.multiply_adds());
  sharing.run([&](const Sharing::Task& task) {
    const Matrix weights =
        filters.first.block(0, task.outputs.begin, taps.size(), task.outputs.size());
    int64_t windows[kChunk];
    task.windows.in_chunks(kChunk, [&](Range chunk) {
      for_each_image(chunk, width, [&](int64_t row, Range columns, int64_t done) {
        const int64_t left =
            row / height * x.strides[0] + row % height * down.stride * x.strides[3];
        for (int64_t j = columns.begin; j < columns.end; ++j) {
          windows[done++] = left + j * across.stride * x.strides[4];
        }
      });
      gemm_serial({x.data(), chunk.size(), weights.rows, windows, taps.data()}, weights,
                  result.from(chunk.begin, task.outputs.begin));
    });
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
  // An image of a few channels is read where it lies, whatever its layout.
  const bool is_thin = call.attributes.integer("groups") == 1 && weight.shape[1] < 8 &&
                       weight.shape.product(2, 4) > 1;
  const Array x = is_thin ? call.inputs[0] : contiguous(call.inputs[0]);
  const Epilogue epilogue{find_activation(call), y.data(), residual.data()};
  Correlation problem =
      describe(as_channels_first(x), as_channels_first(y), weight.shape, call.attributes);
  problem.epilogue = &epilogue;
  const int64_t depth = problem.patch_size();
  const Filters filters{
      {weight.data(), depth, problem.outputs(), 1, depth, weight.storage->memo.get()}, bias.data()};
  const Product result{y.data(), y.shape[3], {filters.bias}, &epilogue};

  if (problem.groups > 1) return depthwise::correlate(problem, filters);
  if (is_pointwise(problem))
    return gemm({x.data(), x.numel() / depth, depth, depth}, filters.first, result);
  if (winograd::suits(problem) && winograd::correlate(problem, filters)) return;
  multiply_patches(problem, filters, result);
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
  return all_float32(call) && (call.attributes.text("activation").empty() || find_activation(call));
}

const Registration kRegistration{"convolution_last", {convolution_last, accepts}};

}  // namespace
}  // namespace sampan
