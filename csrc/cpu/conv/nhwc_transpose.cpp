// Transposed convolution with the channels last, for windows that tile the result, as in most
// upsampling layers. Each pixel's product with the filters is then a whole window.
#include "cpu/conv/partition.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/pixels.h"
#include "cpu/thread_buffer.h"
#include "runtime/kernel.h"
#include "runtime/memo.h"

namespace sampan {
namespace {

// Pixels that are multiplied together.
constexpr int64_t kChunk = 96;

void convolution_transpose_last(const Call& call) {
  const Array x = pixel_rows(call.inputs[0]), weight = contiguous(call.inputs[1]);
  const Array bias = contiguous(call.inputs[2]), &y = call.outputs[0];
  const int64_t depth = weight.shape[0], outputs = weight.shape[1], height = weight.shape[2];
  const int64_t taps = height * weight.shape[3], line = weight.shape[3] * outputs;
  const int64_t pitch = round_up(taps * outputs, kLanes), width = call.inputs[0].shape[2];

  // Panels of kTileColumns, whose columns go tap by tap.
  const Matrix filters{weight.data(), depth, taps * outputs, taps * outputs};
  const int64_t floats = depth * round_up(pitch, kTileColumns);
  const Derived panels(
      weight.storage->memo.get(), filters.key(-kTileColumns, taps), floats, [&](float* target) {
        std::fill_n(target, floats, 0.0f);
        for (int64_t j = 0; j < filters.columns; ++j) {
          float* column = target + j / kTileColumns * kTileColumns * depth + j % kTileColumns;
          const int64_t source = j % outputs * taps + j / outputs;
          for (int64_t k = 0; k < depth; ++k) column[k * kTileColumns] = filters.row(k)[source];
        }
      });
  const Scratch<> biases(pitch);
  for (int64_t j = 0; j < pitch; ++j) biases[j] = bias ? bias.data()[j % outputs] : 0;

  parallel_for(
      x.shape[0], std::max(kProductGrain / floats, kChunk / 4), [&](int64_t begin, int64_t end) {
        float* const windows = thread_buffer(kChunk * pitch);
        Range{begin, end}.in_chunks(kChunk, [&](Range chunk) {
          const Matrix pixels{x.data() + chunk.begin * x.strides[0], chunk.size(), depth,
                              x.strides[0]};
          for (int64_t left = 0; left < pitch; left += kTileColumns) {
            gemm_serial(pixels,
                        {panels.data() + left * depth, depth,
                         std::min<int64_t>(kTileColumns, pitch - left), kTileColumns},
                        {windows + left, pitch, {biases.data() + left}});
          }
          for_each_image(chunk, width, [&](int64_t row, Range columns, int64_t done) {
            for (int64_t i = 0; i < height; ++i) {
              copy_matrix({windows + done * pitch + i * line, columns.size(), line, pitch},
                          y.data() + ((row * height + i) * width + columns.begin) * line, line);
            }
          });
        });
      });
}

bool accepts(const Call& call) {
  const Attributes& attributes = call.attributes;
  if (!all_float32(call) || attributes.integer("groups") != 1 || attributes.is_none("padding")) {
    return false;
  }
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t taps = call.inputs[1].shape[axis + 2];
    if (attributes.integers("stride")[axis] != taps || attributes.integers("dilation")[axis] != 1 ||
        call.outputs[0].shape[axis + 1] != taps * call.inputs[0].shape[axis + 1]) {
      return false;
    }
  }
  return std::ranges::all_of(attributes.integers("padding"), [](int64_t n) { return n == 0; });
}

const Registration kRegistration{"convolution_transpose_last",
                                 {convolution_transpose_last, accepts}};

}  // namespace
}  // namespace sampan
