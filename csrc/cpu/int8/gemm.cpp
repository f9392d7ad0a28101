// Products and convolutions of int8 or int16 levels, with exact int32 sums.
//
// The weights are packed once. A band of rows, or of an image's patches, is copied into the
// second-level cache in the form that the method needs. A tile takes the whole depth at once.
#include <numeric>

#include "cpu/conv/partition.h"
#include "cpu/copy.h"
#include "cpu/gemm/amx/registers.h"
#include "cpu/gemm/slices.h"
#include "cpu/int8/depthwise.h"
#include "cpu/int8/levels.h"
#include "cpu/int8/requantize.h"
#include "cpu/int8/weights.h"
#include "cpu/int8/winograd.h"
#include "cpu/thread_buffer.h"

namespace sampan::int8 {
namespace {

// A band of rows and two spans of the weights' columns share the second-level cache.
constexpr int64_t kBandBytes = 192 << 10, kSpanBytes = 16 << 10;
constexpr int64_t kWidestSpan = 256, kTallestBand = 192, kShortestBand = 48;
// The sums that are finished together.
constexpr int64_t kBatchSums = 3072;
constexpr int64_t kPiecesToAThread = 16;

// The rows of the left operand: each a window of an image, or with no `lines`, a row of a matrix.
// A level of int16 counts as two channels.
struct Patches {
  const int8_t *begin, *end;
  int64_t height, width, channels, lines, columns;  // The last two count windows.
  Slide down = {}, across = {};
};

// Writes `count` patches from number `top`. It may write up to a vector past each.
template <class Level>
void gather(const Patches x, int64_t top, int64_t count, bool is_offset, uint8_t* rows,
            int64_t row_bytes) {
  const Level offset = is_offset ? -128 : 0;
  constexpr int kWidth = kLanesOf<Level>;
  const auto put_vectors = [=](const int8_t* source, int64_t size, Level* target) {
    for (int64_t i = 0; i < size; i += kWidth) {
      Vector<int8_t, kWidth> levels;
      std::memcpy(&levels, source + i, kWidth);
      if constexpr (sizeof(Level) == 1) {
        store(target + i, levels ^ offset);
      } else {
        store(target + i, widened(levels));
      }
    }
  };
  const auto put = [=](const int8_t* source, int64_t size, Level* target) {
    if (x.end - source >= size + kWidth) return put_vectors(source, size, target);
    for (int64_t i = 0; i < size; ++i) target[i] = source[i] ^ offset;
  };
  const Slide down = x.down, across = x.across;
  const int64_t line_step = down.dilation * x.width * x.channels;
  if (x.lines == 0) {
    const int64_t run = row_bytes == x.channels * int64_t{sizeof(Level)} ? count : 1;
    for (int64_t i = 0; i < count; i += run, rows += row_bytes)
      put(x.begin + (top + i) * x.channels, run * x.channels, reinterpret_cast<Level*>(rows));
    return;
  }
  for (int64_t line = top / x.columns, column = top % x.columns; count > 0; ++line, column = 0) {
    const int8_t* const image = x.begin + line / x.lines * x.height * x.width * x.channels;
    const int64_t first = line % x.lines * down.stride - down.before;
    // The last line is left out, as vectors could pass its end.
    const bool is_inside = first >= 0 && first + (down.taps - 1) * down.dilation < x.height - 1 &&
                           x.width * x.channels >= kWidth;
    for (; column < x.columns && count > 0; ++column, --count, rows += row_bytes) {
      const int64_t left = column * across.stride - across.before;
      // Taps that are neighbors inside the image are copied together.
      const bool is_whole = across.dilation == 1 && left >= 0 && left + across.taps <= x.width;
      const int64_t run = is_whole ? across.taps : 1, size = run * x.channels;
      auto* target = reinterpret_cast<Level*>(rows);
      if (is_whole && is_inside) {
        const int8_t* source = image + (first * x.width + left) * x.channels;
        for (int64_t i = 0; i < down.taps; ++i, source += line_step, target += size)
          put_vectors(source, size, target);
        continue;
      }
      for (int64_t i = 0, row = first; i < down.taps; ++i, row += down.dilation) {
        for (int64_t j = 0; j < across.taps; j += run, target += size) {
          const int64_t at = left + j * across.dilation;
          if (row >= 0 && row < x.height && at >= 0 && at < x.width) {
            put(image + (row * x.width + at) * x.channels, size, target);
          } else {
            std::fill_n(target, size, offset);
          }
        }
      }
    }
  }
}

void multiply(const Call& call, const Array& x, const Patches& patches) {
  const PackedWeights weights(contiguous(call.inputs[1]), x);
  const Requantization requantization(call);
  const auto [method, is_offset, run] = weights.encoding;
  const TileShape tile = tile_shape(method);
  const int64_t n = call.inputs[1].shape[0], m = call.outputs[0].numel() / n, steps = weights.steps;
  // Past its depth a row holds anything, which meets weights of 0. The tile unit reads 16 rows at a
  // time, which an odd number of lines keeps in different sets of the cache.
  const int64_t row_bytes = 4 * steps | (method == Method::kTiles ? 64 : 0);

  const int64_t threads = task_count((m + 8) * n * 4 * steps, 4 * kProductGrain);
  const int64_t unit = std::lcm(tile.rows, Requantization::kRows);
  const int64_t widest = std::clamp(kSpanBytes / 4 / steps / tile.columns * tile.columns,
                                    tile.columns, std::min(kWidestSpan, kBatchSums / unit));
  const int64_t span = piece_size(n, widest, tile.columns), spans = ceil_div(n, span);
  // With few rows, each thread reads only its own share of the weights.
  const int64_t across = m < n ? std::min(threads, spans) : 1, strips = ceil_div(m, unit);
  const int64_t tallest = std::clamp(kBandBytes / row_bytes, kShortestBand, kTallestBand);
  const int64_t down = band_count(strips, ceil_div(tallest, unit), across, threads);
  const int64_t band_bytes =
      round_up(ceil_div(strips, down) * unit * row_bytes, kAlignment) + kAlignment;
  const int64_t stride = round_up(span, kLanes), batch = kBatchSums / stride / unit * unit;
  const Array &residual = call.inputs[4], &result = call.outputs[0];
  const Array& floats = residual && residual.is_contiguous() ? residual : result;

  // Small pieces let a thread take over from a slower one.
  const int64_t shares = std::min(spans, ceil_div(kPiecesToAThread * threads, down));
  std::vector<Held> held(threads);
  parallel_pieces(down * shares, threads, [&](int64_t piece, int64_t thread) {
    const int64_t top = strips * (piece / shares) / down * unit, share = piece % shares;
    const int64_t rows = std::min(strips * (piece / shares + 1) / down * unit, m) - top;
    auto* const band = reinterpret_cast<uint8_t*>(thread_buffer(band_bytes / 4));
    if (held[thread].replace(piece / shares)) {
      (method == Method::kWords ? gather<int16_t> : gather<int8_t>)(patches, top, rows, is_offset,
                                                                    band, row_bytes);
    }
#if defined(__AVX512F__)
    std::optional<amx::Tiles> tiles;
    if (method == Method::kTiles) tiles.emplace();
#endif
    alignas(kAlignment) int32_t sums[kBatchSums];
    for (int64_t at = spans * share / shares; at < spans * (share + 1) / shares; ++at) {
      const int64_t left = at * span, width = std::min(span, n - left);
      Prefetch prefetch{reinterpret_cast<const char*>(weights.from((at + 1) % spans * span)),
                        ceil_div(4 * tile.columns, ceil_div(rows, tile.rows)), nullptr, n};
      for (int64_t first = 0; first < rows; first += batch) {
        const int64_t count = std::min(batch, rows - first);
        if (floats.dtype == DType::kFloat32)
          prefetch.floats = floats.data() + (top + first) * n + left;
        multiply_panels(
            method,
            {band + first * row_bytes, row_bytes, weights.from(left), steps, run, sums, stride},
            count, width, prefetch);
        requantization.apply(sums, stride, top + first, left, count, width);
      }
    }
  });
}

void linear(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  const int8_t* const levels = x.data<int8_t>();
  const int64_t size = item_size(x.dtype);
  multiply(call, x, {levels, levels + x.numel() * size, 0, 0, x.shape.back() * size, 0, 0});
}

void convolution(const Call& call) {
  const Array &y = call.outputs[0], &images = call.inputs[0];
  const Correlation problem =
      describe(images.swapped(2, 3).swapped(1, 2), y.swapped(2, 3).swapped(1, 2),
               call.inputs[1].shape, call.attributes);
  if (problem.groups > 1) return correlate_depthwise(call, problem);
  if (correlate_by_winograd(call, problem)) return;
  const Slide down = problem.slides[1], across = problem.slides[2];
  const bool keeps_pixels =
      down.stride * across.stride == 1 && images.shape.product(1, 3) == problem.pixels();
  if (problem.taps() == 1 && keeps_pixels) return linear(call);

  const Array x = contiguous(images);
  const int8_t* const levels = x.data<int8_t>();
  const int64_t size = item_size(x.dtype);
  multiply(call, x,
           {levels, levels + x.numel() * size, x.shape[1], x.shape[2], x.shape[3] * size,
            y.shape[1], y.shape[2], down, across});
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

bool accepts_convolution(const Call& call) {
  return Requantization::accepts(call) && has_modest_geometry(call);
}

// A float result may replace the residual. Only rounding can meet bad data.
bool replaces_residual(const Call&, size_t input, size_t) { return input == 4; }

const Registration kRegistrations[] = {
    {"int8_linear",
     {.run = linear, .accepts = Requantization::accepts, .may_overwrite = replaces_residual}},
    {"int8_convolution",
     {.run = convolution, .accepts = accepts_convolution, .may_overwrite = replaces_residual}},
};

}  // namespace
}  // namespace sampan::int8
