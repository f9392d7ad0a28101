#include "cpu/int8/weights.h"

#include <algorithm>
#include <vector>

#include "cpu/int8/dot.h"
#include "runtime/kernel.h"

namespace sampan::int8 {
namespace {

// A longer run would save little more. `sampan.inference.quantization.rounding` knows of runs too.
constexpr int kLongestRun = 4;

int64_t depth_of(const Array& weight) { return weight.numel() / weight.shape[0]; }

// Writes one output's weights in the order of the steps.
template <class Stored = int8_t, class Level>
void order_by_tap(const Array& weight, int64_t output, Level* __restrict target) {
  const int64_t depth = depth_of(weight), channels = weight.shape[1], taps = depth / channels;
  const Stored* __restrict source = weight.data<Stored>() + output * depth;
  if (taps == 1) return void(std::copy_n(source, depth, target));
  for (int64_t tap = 0; tap < taps; ++tap, target += channels) {
    for (int64_t c = 0; c < channels; ++c) target[c] = source[c * taps + tap];
  }
}

// The longest runs whose int16 sums cannot overflow, for rows of 0 to 255 and of 0 to 127. A sum is
// farthest from zero when only its positive weights, or only its negative ones, meet the top level.
void find_runs(const Array& weight, float* runs) {
  using Pairs = Vector<int16_t, 16>;  // Two to a step.
  using Steps = Vector<int32_t, 8>;
  constexpr int kKinds = std::bit_width(unsigned{kLongestRun});
  std::vector<int8_t> row(round_up(depth_of(weight), sizeof(Pairs)));
  Pairs largest[kKinds] = {};  // For runs of 1, 2 and 4 steps.
  for (int64_t output = 0; output < weight.shape[0]; ++output) {
    order_by_tap(weight, output, row.data());
    for (size_t k = 0; k < row.size(); k += sizeof(Pairs)) {
      Pairs bytes;
      std::memcpy(&bytes, &row[k], sizeof bytes);
      for (const int16_t sign : {1, -1}) {
        const Pairs first = (bytes << 8 >> 8) * sign, second = (bytes >> 8) * sign;
        Pairs sums[kKinds] = {(first > 0 ? first : 0) + (second > 0 ? second : 0)};
        Steps x = Steps(sums[0]);
        sums[1] = Pairs(x += __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6));
        sums[2] = Pairs(x += __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5));
        for (int i = 0; i < kKinds; ++i) largest[i] = sums[i] > largest[i] ? sums[i] : largest[i];
      }
    }
  }
  runs[0] = runs[1] = 0;
  const int64_t steps = ceil_div(depth_of(weight), 4);
  // The last run is padded, which must cost less than the longer run saves.
  for (int i = 0; i < kKinds && 8 * round_up(steps, 1 << i) <= 9 * steps; ++i) {
    int most = 0;
    for (int lane = 0; lane < 16; ++lane) most = std::max<int>(most, largest[i][lane]);
    if (most * 255 <= INT16_MAX) runs[0] = 1 << i;
    if (most * 127 <= INT16_MAX) runs[1] = 1 << i;
  }
}

bool has_negative_levels(const Array& x) {
  constexpr int64_t kPiece = 1024;
  const int8_t* levels = x.data<int8_t>();
  for (int64_t left = x.numel(); left > 0; left -= kPiece, levels += kPiece) {
    int8_t bits = 0;
    for (int64_t i = 0; i < std::min(left, kPiece); ++i) bits |= levels[i];
    if (bits < 0) return true;
  }
  return false;
}

Encoding choose_encoding(const Array& weight, const Array& x) {
  if (x.dtype == DType::kInt16) return {Method::kWide};
  if (kLanes == 16 && uses_tile_unit()) return {Method::kTiles};
  if (has_dot_products()) return {Method::kQuads, !kAreQuadsSigned};
  if (!kHasPairs) return {Method::kWords};
  const Derived runs(weight.storage->memo.get(), key_of(weight, kRunsKey), 2,
                     [&](float* target) { find_runs(weight, target); });
  const int64_t with_offset = runs.data()[0], without = runs.data()[1];
  // The levels after a ReLU need no offset, and being half as large, allow longer runs.
  if (without > with_offset && !has_negative_levels(x)) return {Method::kPairs, false, without};
  return with_offset ? Encoding{Method::kPairs, true, with_offset} : Encoding{Method::kWords};
}

template <class Stored, class Level>
void pack(const Array& weight, const Encoding& encoding, int64_t steps, int32_t* panels) {
  const int64_t columns = tile_shape(encoding.method).columns, outputs = weight.shape[0];
  std::vector<Level> row(steps * encoding.levels_per_step());
  for (int64_t j = 0; j < round_up(outputs, columns); ++j) {
    if (j < outputs) order_by_tap<Stored>(weight, j, row.data());
    if (j == outputs) std::ranges::fill(row, 0);
    uint32_t total = 0;
    for (const Level level : row) total += level;
    int32_t* target = panels + j / columns * columns * (steps + 1) + j % columns;
    *target = encoding.is_offset ? -128 * total : 0;
    for (size_t k = 0; k < row.size(); k += 4 / sizeof(Level))
      std::memcpy(target += columns, &row[k], 4);
  }
}

}  // namespace

Memo::Key key_of(const Array& weight, int64_t kind) {
  return {reinterpret_cast<intptr_t>(weight.address),
          weight.shape[0],
          weight.shape[1],
          depth_of(weight),
          kLanes,
          kind};
}

PackedWeights::PackedWeights(const Array& weight, const Array& x)
    : encoding(choose_encoding(weight, x)),
      steps(round_up(ceil_div(depth_of(weight), encoding.levels_per_step()),
                     std::max(tile_shape(encoding.method).steps, encoding.run))),
      panels_(weight.storage->memo.get(),
              key_of(weight, 2 * static_cast<int>(encoding.method) + encoding.is_offset),
              (steps + 1) * round_up(weight.shape[0], tile_shape(encoding.method).columns),
              [&](float* target) {
                const auto fill = encoding.method == Method::kWide    ? pack<int16_t, int16_t>
                                  : encoding.method == Method::kWords ? pack<int8_t, int16_t>
                                                                      : pack<int8_t, int8_t>;
                fill(weight, encoding, steps, reinterpret_cast<int32_t*>(target));
              }) {}

}  // namespace sampan::int8
