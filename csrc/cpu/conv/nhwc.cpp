// Convolution of images that have their channels last, as a plan lays them out for inference.
//
// Each pixel is then a row of a matrix product whose right operand, the filters, is packed once.
// So nothing is transposed on the way in or out.
#include <vector>

#include "cpu/conv/correlation.h"
#include "cpu/conv/partition.h"
#include "cpu/copy.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/pixels.h"
#include "cpu/thread_buffer.h"
#include "runtime/memo.h"

namespace sampan {
namespace {

// About as many windows are padded and listed together.
constexpr int64_t kChunk = 256;
// The fewest floats of the filters that they are multiplied by.
constexpr int64_t kPieceFloats = 4096;

// From (batch, height, width, channel) to (batch, channel, height, width).
Array as_channels_first(const Array& images) { return images.swapped(2, 3).swapped(1, 2); }

// Lists the windows of a chunk: whole rows of the result, or a part of one. If they reach into
// padding, they are those of a padded copy of the pixels under them, in the layout of the image.
class Patches {
 public:
  Patches(const Correlation& problem, int64_t most_rows, int64_t most_columns)
      : problem_(problem), x_(problem.x), strides_{x_.strides[1], x_.strides[3], x_.strides[4]} {
    const auto& [_, down, across] = problem.slides;
    is_padded_ = down.before + across.before > 0 || problem.extent(1) > x_.shape[3] ||
                 problem.extent(2) > x_.shape[4];
    if (is_padded_) {
      const int64_t images = ceil_div(most_rows - 1, problem.y.shape[3]) + 1;
      const int64_t height =
          std::min(most_rows - 1, images * (problem.y.shape[3] - 1)) * down.stride +
          images * span(down, 1);
      const int64_t width = span(across, most_columns), channels = x_.shape[1];
      floats_ = height * width * channels;
      strides_ =
          is_planar() ? Strides{height * width, width, 1} : Strides{1, width * channels, channels};
    }
    taps_.reserve(problem.patch_size());
    for (int64_t i = 0; i < down.taps; ++i) {
      for (int64_t j = 0; j < across.taps; ++j) {
        const int64_t pixel =
            i * down.dilation * strides_.row + j * across.dilation * strides_.column;
        for (int64_t c = 0; c < x_.shape[1]; ++c) taps_.push_back(pixel + c * strides_.channel);
      }
    }
  }

  // `rows` are numbered through the batch. The result lasts until this thread's next call.
  GatheredMatrix read(Range rows, Range columns, int64_t* windows) const {
    const auto& [_, down, across] = problem_.slides;
    float* const data = is_padded_ ? thread_buffer(floats_) : x_.data();
    int64_t count = 0, copied = 0;
    for_each_image(rows, problem_.y.shape[3], [&](int64_t image, Range within, int64_t) {
      const int64_t top = within.begin * down.stride - down.before;
      const int64_t left = columns.begin * across.stride - across.before;
      int64_t first = image * x_.strides[0] + top * strides_.row + left * strides_.column;
      if (is_padded_) {
        first = copied * strides_.row;
        const Range under{top, top + span(down, within.size())};
        pad(image, under, {left, left + span(across, columns.size())}, data + first);
        copied += under.size();
      }
      const int64_t step = across.stride * strides_.column;
      for (int64_t i = 0; i < within.size(); ++i, first += down.stride * strides_.row) {
        for (int64_t j = 0, n = columns.size(); j < n; ++j) windows[count++] = first + j * step;
      }
    });
    return {data, count, std::ssize(taps_), windows, taps_.data()};
  }

 private:
  struct Strides {
    int64_t channel, row, column;
  };

  static int64_t span(const Slide& slide, int64_t windows) {
    return (windows - 1) * slide.stride + (slide.taps - 1) * slide.dilation + 1;
  }

  bool is_planar() const { return x_.strides[4] == 1; }

  void pad(int64_t image, Range rows, Range columns, float* target) const {
    const int64_t planes = is_planar() ? x_.shape[1] : 1, pixel = strides_.column;
    const int64_t left = std::clamp<int64_t>(0, columns.begin, columns.end);
    const int64_t right = std::clamp(x_.shape[4], left, columns.end);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t i = rows.begin; i < rows.end; ++i) {
        float* line = target + plane * strides_.channel + (i - rows.begin) * strides_.row;
        float* const end = line + columns.size() * pixel;
        if (i >= 0 && i < x_.shape[3]) {
          line = std::fill_n(line, (left - columns.begin) * pixel, 0.0f);
          const float* source = problem_.x_plane(image, plane) + i * x_.strides[3] + left * pixel;
          line = std::copy_n(source, (right - left) * pixel, line);
        }
        std::fill(line, end, 0.0f);
      }
    }
  }

  const Correlation& problem_;
  const Array& x_;
  Strides strides_;
  bool is_padded_;
  int64_t floats_ = 0;
  std::vector<int64_t> taps_;
};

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

void multiply_patches(const Correlation& problem, const Matrix& filters, const Product& result) {
  const int64_t depth = filters.rows, width = problem.y.shape[4];
  const Derived panels(filters.memo, filters.key(kTileColumns, problem.taps()),
                       depth * round_up(filters.columns, kTileColumns),
                       [&](float* target) { pack_by_tap(filters, problem.taps(), target); });
  const Range rows{0, problem.batch() * problem.y.shape[3]}, columns{0, width};
  const int64_t threads = task_count(problem.multiply_adds(), kProductGrain);
  // A piece takes enough panels to repay listing its windows.
  const int64_t span = round_up(ceil_div(kPieceFloats, depth), kTileColumns);
  const int64_t spans = ceil_div(filters.columns, span), across = ceil_div(width, kChunk);
  const int64_t down =
      band_count(rows.size(), std::max<int64_t>(kChunk / width, 1), across * spans, threads);
  const Patches patches(problem, ceil_div(rows.size(), down), ceil_div(width, across));
  struct alignas(kAlignment) Held {
    int64_t chunk = -1, windows[kChunk];
    GatheredMatrix patches;
  };
  std::vector<std::optional<Held>> held(threads);
  parallel_pieces(down * across * spans, threads, [&](int64_t piece, int64_t thread) {
    const int64_t chunk = piece / spans;
    const Range band = rows.part(chunk / across, down), part = columns.part(chunk % across, across);
    Held& own = held[thread] ? *held[thread] : held[thread].emplace();
    if (std::exchange(own.chunk, chunk) != chunk)
      own.patches = patches.read(band, part, own.windows);
    const int64_t begin = piece % spans * span, end = std::min(begin + span, filters.columns);
    for (int64_t left = begin; left < end; left += kTileColumns) {
      gemm_serial(own.patches,
                  {panels.data() + left * depth, depth, std::min<int64_t>(kTileColumns, end - left),
                   kTileColumns},
                  result.from(band.begin * width + part.begin, left));
    }
  });
}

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
  multiply_patches(problem, filters.first, result);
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
