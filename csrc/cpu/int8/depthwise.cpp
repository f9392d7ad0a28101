// Depthwise int8 convolution. Each level is paired with the one that the next tap to its right
// meets, so one instruction does two taps. A few such rows, padded, are kept in the cache.
#include "cpu/int8/depthwise.h"

#include <vector>

#include "cpu/copy.h"
#include "cpu/gemm/slices.h"
#include "cpu/int8/dot.h"
#include "cpu/int8/levels.h"
#include "cpu/int8/requantize.h"
#include "cpu/thread_buffer.h"
#include "runtime/memo.h"

namespace sampan::int8 {
namespace {

constexpr int kPixels = 8, kBatchSums = 2048;
// The rows of pairs of a group of channels should stay in the first-level cache.
constexpr int64_t kRingBytes = 24 << 10, kFewestChannels = 64;

struct Geometry {
  Slide down, across;
  int64_t channels;
  int64_t pairs;    // Of taps, in a row of the filter.
  int64_t columns;  // In a row of pairs.
  int64_t skip;     // With an even stride, no pair starts in an odd column.
};

// Pairs `count` channels of a row, which is padding if null. Each vector of them gets its columns
// side by side.
void pair_row(const Geometry g, const int8_t* row, int64_t width, int64_t count,
              const int8_t* zeros, int32_t* target) {
  for (int64_t column = 0; column < g.columns; ++column, target += kLanes) {
    const auto pixel = [&](int64_t at) {
      return row && at >= 0 && at < width ? row + at * g.channels : zeros;
    };
    const int64_t at = column * g.skip - g.across.before;
    const int8_t *first = pixel(at), *second = pixel(at + g.across.dilation);
    for_each_vector(count, [&](int64_t c, auto lanes) __attribute__((always_inline)) {
      store(target + c * g.columns, load_pairs(first + c, second + c, lanes));
    });
  }
}

// The sums of kPixels windows from `column`, for `lanes` channels. With `kPairs` fixed, the windows
// are neighbors in the rows of pairs, and share their loads.
template <bool kFused, int kPairs, int kTapStep>
[[gnu::flatten]] void add_windows(const Geometry& geometry, const int32_t* const* rows,
                                  const int32_t* filters, int64_t column, int64_t lanes,
                                  int32_t* target) {
  const int64_t height = geometry.down.taps, columns = geometry.columns, pairs = geometry.pairs;
  const int64_t window = kPairs ? 1 : geometry.across.stride >> (geometry.skip - 1);
  const int64_t tap = 2 * geometry.across.dilation >> (geometry.skip - 1);
  for (int64_t c = 0; c < lanes; c += kLanes) {
    IntVec sums[kPixels] = {};
    for (int64_t i = 0; i < height; ++i) {
      const int32_t* x = rows[i] + c * columns + column * window * kLanes;
      if constexpr (kPairs > 0) {
        IntVec weights[kPairs];
        unrolled<kPairs>([&](int j) { weights[j] = load(filters + j * kLanes); });
        filters += kPairs * kLanes;
        unrolled<kPixels + (kPairs - 1) * kTapStep>([&](int at) {
          const IntVec levels = load(x + at * kLanes);
          unrolled<kPairs>([&](int j) {
            const int p = at - j * kTapStep;
            if (p >= 0 && p < kPixels) sums[p] = add_words<kFused>(sums[p], levels, weights[j]);
          });
        });
      } else {
        for (int64_t j = 0; j < pairs; ++j, filters += kLanes) {
          unrolled<kPixels>([&](int p) {
            sums[p] = add_words<kFused>(sums[p], load(x + (p * window + j * tap) * kLanes),
                                        load(filters));
          });
        }
      }
    }
    unrolled<kPixels>([&](int p) { store(target + p * lanes + c, sums[p]); });
  }
}

template <bool kFused>
auto window_function(const Geometry& g) {
  const bool are_neighbors = g.across.dilation == 1 && g.across.stride <= 2;
  if (!are_neighbors || g.pairs < 2 || g.pairs > 3) return &add_windows<kFused, 0, 0>;
  if (g.pairs == 2) return g.skip == 1 ? &add_windows<kFused, 2, 2> : &add_windows<kFused, 2, 1>;
  return g.skip == 1 ? &add_windows<kFused, 3, 2> : &add_windows<kFused, 3, 1>;
}

// For each vector of channels, the pairs of taps in order.
void pack(const Geometry& g, const int8_t* weight, int32_t* target) {
  const int64_t width = g.across.taps, steps = g.down.taps * g.pairs;
  std::fill_n(target, round_up(g.channels, kLanes) * steps, 0);
  for (int64_t c = 0; c < g.channels; ++c) {
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t j = step % g.pairs * 2;
      const int8_t* taps = weight + (c * g.down.taps + step / g.pairs) * width + j;
      target[(c / kLanes * steps + step) * kLanes + c % kLanes] =
          (taps[0] & 0xffff) | (j + 1 < width ? taps[1] : 0) << 16;
    }
  }
}

}  // namespace

void correlate_depthwise(const Call& call, const Correlation& problem) {
  const Array x = contiguous(call.inputs[0]), weight = contiguous(call.inputs[1]);
  const auto [_, down, across] = problem.slides;
  const int64_t channels = x.shape[3], height = problem.y.shape[3], width = problem.y.shape[4];
  const int64_t pairs = ceil_div(across.taps, 2), skip = across.stride % 2 ? 1 : 2;
  const int64_t last =
      (round_up(width, kPixels) - 1) * across.stride + 2 * (pairs - 1) * across.dilation;
  // An odd number of columns spreads the vectors of channels over the cache's sets.
  const Geometry g{down, across, channels, pairs, (last / skip + 1) | 1, skip};
  const Memo::Key key{
      reinterpret_cast<intptr_t>(weight.address), channels, down.taps, across.taps, kLanes, -1};
  const Derived filters(
      weight.storage->memo.get(), key, round_up(channels, kLanes) * down.taps * pairs,
      [&](float* target) { pack(g, weight.data<int8_t>(), reinterpret_cast<int32_t*>(target)); });
  const auto* pairs_of_taps = reinterpret_cast<const int32_t*>(filters.data());
  const Requantization requantization(call);
  const auto add = has_dot_products() ? window_function<kHasPairs>(g) : window_function<false>(g);

  const int64_t count = problem.batch() * height, span = (down.taps - 1) * down.dilation + 1;
  const int64_t most =
      std::max(kRingBytes / 4 / span / g.columns / kFewestChannels, int64_t{1}) * kFewestChannels;
  const int64_t group = round_up(piece_size(channels, most, 2 * kLanes), kLanes);
  // The windows whose sums are finished together.
  const int64_t batch = std::max<int64_t>(kBatchSums / kPixels / group, 1) * kPixels;
  parallel_shares(
      count, kProductGrain / 4 / (problem.multiply_adds() / count),
      [&](int64_t begin, int64_t end) {
        const int64_t row_size = g.columns * group;
        auto* const ring =
            reinterpret_cast<int32_t*>(thread_buffer(span * row_size + batch * group));
        int32_t* const sums = ring + span * row_size;
        const std::vector<int8_t> zeros(group);
        std::vector<const int32_t*> rows(down.taps);
        std::vector<std::pair<int64_t, int64_t>> held;  // Each slot's image and row.
        for (int64_t left = 0; left < channels; left += group) {
          const int64_t own = std::min(group, channels - left), lanes = round_up(own, kLanes);
          const int32_t* const taps = pairs_of_taps + left * down.taps * pairs;
          held.assign(span, {-1, 0});
          for (int64_t index = begin; index < end; ++index) {
            for (int64_t i = 0, image = index / height; i < down.taps; ++i) {
              const int64_t padded = index % height * down.stride + i * down.dilation;
              const int64_t slot = padded % span, row = padded - down.before;
              rows[i] = ring + slot * row_size;
              if (std::exchange(held[slot], {image, row}) == std::pair{image, row}) continue;
              const bool is_inside = row >= 0 && row < x.shape[1];
              const int64_t start = (image * x.shape[1] + row) * x.shape[2] * channels + left;
              pair_row(g, is_inside ? x.data<int8_t>() + start : nullptr, x.shape[2], own,
                       zeros.data(), ring + slot * row_size);
            }
            for (int64_t first = 0; first < width; first += batch) {
              const int64_t windows = std::min(batch, width - first);
              for (int64_t j = 0; j < windows; j += kPixels)
                add(g, rows.data(), taps, first + j, lanes, sums + j * lanes);
              requantization.apply(sums, lanes, index * width + first, left, windows, own);
            }
          }
        }
      });
}

}  // namespace sampan::int8
