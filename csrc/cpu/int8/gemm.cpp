// Products and convolutions of int8 levels, with exact int32 sums.
//
// The weights are packed once, as int16. A band of rows, or of an image's patches, is widened into
// the second-level cache. A tile's sums stay in registers over the whole depth.
#include <functional>

#include "cpu/copy.h"
#include "cpu/gemm/microkernel.h"
#include "cpu/gemm/slices.h"
#include "cpu/int8/depthwise.h"
#include "cpu/int8/dot.h"
#include "cpu/int8/requantize.h"
#include "runtime/memo.h"

namespace sampan::int8 {
namespace {

// A band of rows and two spans of the weights' columns share the second-level cache.
constexpr int64_t kBandBytes = 192 << 10, kSpanBytes = 32 << 10;
constexpr int64_t kWidestSpan = 256, kTallestBand = 192, kShortestBand = 48;

template <int kRows, int kVectors>
void multiply_tile(const int16_t* a, int64_t stride, const int32_t* b, int64_t pairs,
                   int32_t* target, int64_t target_stride, LookAhead& look_ahead) {
  auto [next, bytes_per_step] = look_ahead;
  IntVec sums[kRows * kVectors] = {};
  const int32_t* const end = b + pairs * kTileColumns;
  do {
    __builtin_prefetch(next += bytes_per_step, 0, 2);
#pragma GCC unroll 32
    for (int s = 0; s < kRows * kVectors; ++s) {
      int32_t pair;
      std::memcpy(&pair, a + s / kVectors * stride, sizeof pair);
      sums[s] = add_dots(sums[s], splat<IntVec>(pair), load(b + s % kVectors * kLanes));
    }
    a += 2, b += kTileColumns;
  } while (b < end);
#pragma GCC unroll 32
  for (int s = 0; s < kRows * kVectors; ++s) {
    store(target + s / kVectors * target_stride + s % kVectors * kLanes, sums[s]);
  }
  look_ahead.next = next;
}

constexpr auto kTiles = []<int... kSize>(std::integer_sequence<int, kSize...>) {
  return std::array{multiply_tile<kSize / kTileVectors + 1, kSize % kTileVectors + 1>...};
}(std::make_integer_sequence<int, kTileRows * kTileVectors>{});

// `weight` is (outputs, channels, taps). A panel's rows are pairs, and go tap by tap.
void pack(const int8_t* weight, int64_t outputs, int64_t channels, int64_t taps, int32_t* panels) {
  const int64_t depth = channels * taps, pairs = ceil_div(depth, 2);
  std::fill_n(panels, pairs * round_up(outputs, kTileColumns), 0);
  for (int64_t j = 0; j < outputs; ++j, weight += depth) {
    int32_t* column = panels + j / kTileColumns * kTileColumns * pairs + j % kTileColumns;
    for (int64_t tap = 0, k = 0; tap < taps; ++tap) {
      for (int64_t c = 0; c < channels; ++c, ++k) {
        column[k / 2 * kTileColumns] |= (weight[c * taps + tap] & 0xffff) << k % 2 * 16;
      }
    }
  }
}

void widen(const int8_t* __restrict source, int64_t count, int16_t* __restrict target) {
  for (int64_t i = 0; i < count; ++i) target[i] = source[i];
}

// Writes `count` rows of the left operand from `top`, one after another.
using Gather = std::function<void(int64_t top, int64_t count, int16_t* target)>;

void multiply(const Call& call, const Gather& gather) {
  const Array weight = contiguous(call.inputs[1]);
  const int64_t n = weight.shape[0], depth = weight.numel() / n, m = call.outputs[0].numel() / n;
  const int64_t pairs = ceil_div(depth, 2), channels = weight.shape[1];
  const Memo::Key key{reinterpret_cast<intptr_t>(weight.address), n, channels, depth, kTileColumns};
  const Derived packed(weight.storage->memo.get(), key, pairs * round_up(n, kTileColumns),
                       [&](float* target) {
                         pack(weight.data<int8_t>(), n, channels, depth / channels,
                              reinterpret_cast<int32_t*>(target));
                       });
  const auto* const panels = reinterpret_cast<const int32_t*>(packed.data());
  const Requantization requantization(call);

  const int64_t threads = task_count((m + 8) * n * depth, 2 * kProductGrain);
  const int64_t widest = std::clamp<int64_t>(kSpanBytes / 4 / pairs / kTileColumns * kTileColumns,
                                             kTileColumns, kWidestSpan);
  const int64_t span = piece_size(n, widest, kTileColumns), spans = ceil_div(n, span);
  // With few rows, each thread reads only its own share of the weights.
  const int64_t across = m < n ? std::min(threads, spans) : 1, strips = ceil_div(m, kTileRows);
  const int64_t tallest = std::clamp(kBandBytes / 4 / pairs, kShortestBand, kTallestBand);
  const int64_t down = band_count(strips, ceil_div(tallest, kTileRows), across, threads);
  // An odd depth's last pair reaches into the next row, and meets a weight of 0.
  const int64_t band_size = round_up(ceil_div(strips, down) * kTileRows * depth + 1, kAlignment);
  // The rows whose sums are finished together.
  const int64_t stride = round_up(span, kLanes), batch = kWidestSpan / stride * kTileRows;
  const Scratch<int16_t> bands(threads * band_size);

  parallel_pieces(down * across, threads, [&](int64_t piece, int64_t thread) {
    const int64_t top = strips * (piece / across) / down * kTileRows, share = piece % across;
    const int64_t rows = std::min(strips * (piece / across + 1) / down * kTileRows, m) - top;
    int16_t* const band = bands.data() + thread * band_size;
    gather(top, rows, band);
    band[rows * depth] = 0;
    alignas(kAlignment) int32_t sums[kTileRows * kWidestSpan];
    for (int64_t at = spans * share / across; at < spans * (share + 1) / across; ++at) {
      const int64_t left = at * span, width = std::min(span, n - left);
      LookAhead ahead{reinterpret_cast<const char*>(panels + (at + 1) % spans * span * pairs),
                      ceil_div(4 * kTileColumns, ceil_div(rows, kTileRows))};
      for (int64_t first = 0; first < rows; first += batch) {
        const int64_t count = std::min(batch, rows - first);
        for (int64_t i = 0; i < count; i += kTileRows) {
          const int64_t height = std::min<int64_t>(kTileRows, count - i);
          for (int64_t j = 0; j < width; j += kTileColumns) {
            const int64_t vectors = std::min<int64_t>(kTileVectors, ceil_div(width - j, kLanes));
            const auto tile = kTiles[(height - 1) * kTileVectors + vectors - 1];
            tile(band + (first + i) * depth, depth, panels + (left + j) * pairs, pairs,
                 sums + i * stride + j, stride, ahead);
          }
        }
        requantization.apply(sums, stride, top + first, left, count, width);
      }
    }
  });
}

void linear(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  const int64_t depth = x.shape.back();
  multiply(call, [&](int64_t top, int64_t count, int16_t* target) {
    widen(x.data<int8_t>() + top * depth, count * depth, target);
  });
}

void convolution(const Call& call) {
  const Array &y = call.outputs[0], &images = call.inputs[0];
  const Correlation problem =
      describe(images.swapped(2, 3).swapped(1, 2), y.swapped(2, 3).swapped(1, 2),
               call.inputs[1].shape, call.attributes);
  if (problem.groups > 1) return correlate_depthwise(call, problem);
  const Slide down = problem.slides[1], across = problem.slides[2];
  const bool keeps_pixels =
      down.stride * across.stride == 1 && images.shape.product(1, 3) == problem.pixels();
  if (problem.taps() == 1 && keeps_pixels) return linear(call);

  const Array x = contiguous(images);
  const int64_t height = x.shape[1], width = x.shape[2], channels = x.shape[3];
  multiply(call, [&](int64_t top, int64_t count, int16_t* target) {
    for (int64_t pixel = top; pixel < top + count; ++pixel) {
      const int64_t line = pixel / y.shape[2],
                    left = pixel % y.shape[2] * across.stride - across.before;
      const int8_t* image = x.data<int8_t>() + line / y.shape[1] * height * width * channels;
      // Taps that are neighbors inside the image are widened together.
      const int64_t run =
          across.dilation == 1 && left >= 0 && left + across.taps <= width ? across.taps : 1;
      for (int64_t i = 0, row = line % y.shape[1] * down.stride - down.before; i < down.taps;
           ++i, row += down.dilation) {
        for (int64_t j = 0; j < across.taps; j += run, target += run * channels) {
          const int64_t column = left + j * across.dilation;
          if (row >= 0 && row < height && column >= 0 && column < width) {
            widen(image + (row * width + column) * channels, run * channels, target);
          } else {
            std::fill_n(target, run * channels, 0);
          }
        }
      }
    }
  });
}

// Larger steps could make the padded rows vastly longer than the image's.
bool has_modest_geometry(const Call& call) {
  const auto are_modest = [&](std::string_view name) {
    return call.attributes.is_none(name) ||
           std::ranges::all_of(call.attributes.integers(name),
                               [](int64_t size) { return size >= 0 && size <= 64; });
  };
  return are_modest("padding") && are_modest("stride") && are_modest("dilation");
}

const Registration kRegistrations[] = {
    {"int8_linear", {linear, any_dtype}},
    {"int8_convolution", {convolution, has_modest_geometry}},
};

}  // namespace
}  // namespace sampan::int8
