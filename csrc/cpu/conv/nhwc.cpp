// Convolution of images that have their channels last, as a plan lays them out for inference.
//
// Each pixel is then a row of a matrix product whose right operand, the filters, is packed once.
// So nothing is transposed on the way in or out.
#include <vector>

#include "cpu/conv/correlation.h"
#include "cpu/conv/partition.h"
#include "cpu/copy.h"
#include "cpu/gemm/microkernel.h"
#include "runtime/memo.h"

namespace sampan {
namespace {

// Windows whose offsets are listed together.
constexpr int64_t kChunk = 192;
// The fewest floats of the filters that they are multiplied by.
constexpr int64_t kPieceFloats = 4096;

// From (batch, height, width, channel) to (batch, channel, height, width).
Array as_channels_first(const Array& images) { return images.swapped(2, 3).swapped(1, 2); }

// Returns what the windows cover of the padded `x`, as (batch, height, width, channel).
Array padded(const Correlation& problem, const Array& x) {
  const int64_t height = problem.extent(1), width = problem.extent(2);
  const int64_t top = problem.slides[1].before, left = problem.slides[2].before;
  if (top == 0 && left == 0 && height <= x.shape[1] && width <= x.shape[2]) return x;
  const bool is_last = x.strides[3] == 1;  // The copy keeps the layout, so it moves whole rows.
  const auto in_order = [&](const Array& array) {
    return is_last ? array : as_channels_first(array);
  };
  const Array result =
      is_last ? Array::empty({x.shape[0], height, width, x.shape[3]})
              : Array::empty({x.shape[0], x.shape[3], height, width}).swapped(1, 2).swapped(2, 3);
  const int64_t rows = std::clamp<int64_t>(height - top, 0, x.shape[1]);
  const int64_t columns = std::clamp<int64_t>(width - left, 0, x.shape[2]);
  const auto clear = [&](int axis, int64_t start, int64_t end) {
    if (start >= end) return;
    copy(Array::shared_zeros({}, DType::kFloat32),
         in_order(result.narrowed(axis, start, end - start)));
  };
  clear(1, 0, std::min(top, height));
  clear(2, 0, std::min(left, width));
  clear(1, top + rows, height);
  clear(2, left + columns, width);
  if (rows * columns > 0) {
    copy(in_order(x.narrowed(1, 0, rows).narrowed(2, 0, columns)),
         in_order(result.narrowed(1, top, rows).narrowed(2, left, columns)));
  }
  return result;
}

// The filters as panels of kTileColumns outputs, whose rows go tap by tap. A window is then read
// a pixel at a time; the other order would keep dozens of lines busy in a few cache sets.
void pack_by_tap(const Matrix& filters, int64_t taps, float* target) {
  const int64_t channels = filters.rows / taps;
  std::fill_n(target, filters.rows * round_up(filters.columns, kTileColumns), 0.0f);
  for (int64_t left = 0; left < filters.columns; left += kTileColumns) {
    const int64_t width = std::min<int64_t>(kTileColumns, filters.columns - left);
    for (int64_t tap = 0; tap < taps; ++tap, target += channels * kTileColumns) {
      copy_matrix(
          {filters.block(tap, left, 1, 1).data, channels, width, taps, filters.column_stride},
          target, kTileColumns);
    }
  }
}

void multiply_patches(const Correlation& problem, const Array& images, const Matrix& filters,
                      const Product& result) {
  const Array x = padded(problem, images);
  const Slide down = problem.slides[1], across = problem.slides[2];
  const int64_t depth = filters.rows;
  const Derived panels(filters.memo, filters.key(kTileColumns, problem.taps()),
                       depth * round_up(filters.columns, kTileColumns),
                       [&](float* target) { pack_by_tap(filters, problem.taps(), target); });
  std::vector<int64_t> taps;
  taps.reserve(depth);
  for (int64_t i = 0; i < down.taps; ++i) {
    for (int64_t j = 0; j < across.taps; ++j) {
      const int64_t pixel = i * down.dilation * x.strides[1] + j * across.dilation * x.strides[2];
      for (int64_t c = 0; c < x.shape[3]; ++c) taps.push_back(pixel + c * x.strides[3]);
    }
  }
  const int64_t height = problem.y.shape[3], width = problem.y.shape[4];
  const Range all{0, problem.batch() * problem.pixels()};
  const int64_t threads = task_count(problem.multiply_adds(), kProductGrain);
  // A piece takes enough panels to repay listing its windows.
  const int64_t span = round_up(ceil_div(kPieceFloats, depth), kTileColumns);
  const int64_t spans = ceil_div(filters.columns, span);
  const int64_t chunks = band_count(all.size(), kChunk, spans, threads);
  parallel_pieces(chunks * spans, threads, [&](int64_t piece, int64_t) {
    const Range chunk = all.part(piece / spans, chunks);
    int64_t windows[kChunk];
    for_each_image(chunk, width, [&](int64_t row, Range columns, int64_t done) {
      const int64_t left = row / height * x.strides[0] + row % height * down.stride * x.strides[1];
      for (int64_t j = columns.begin; j < columns.end; ++j) {
        windows[done++] = left + j * across.stride * x.strides[2];
      }
    });
    const int64_t begin = piece % spans * span, end = std::min(begin + span, filters.columns);
    for (int64_t left = begin; left < end; left += kTileColumns) {
      gemm_serial({x.data(), chunk.size(), depth, windows, taps.data()},
                  {panels.data() + left * depth, depth, std::min<int64_t>(kTileColumns, end - left),
                   kTileColumns},
                  result.from(chunk.begin, left));
    }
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
  const Epilogue epilogue(call.attributes.text("activation"), find_activation(call), y.data(),
                          residual.data());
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
  if (winograd::suits(problem, filters.first.memo) && winograd::correlate(problem, filters)) return;
  multiply_patches(problem, x, filters.first, result);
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
