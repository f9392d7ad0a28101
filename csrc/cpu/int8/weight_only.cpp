// The product of floats with int8 or int4 weights, in the layout of `sampan.nn.ops.weight_only`.
//
// Weights are widened in the order that is cheapest, and the rows of `x` are permuted to match.
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/gemm/pack.h"

namespace sampan {
namespace {

// The weights of a column lie in runs of this many. An int4 run fills only a 32-byte vector.
constexpr int kRun = 64, kWidth = std::min(kLanes, 8);
// Up to this many rows, widening the weights again for each costs less than packing them.
constexpr int64_t kThin = 3;

using Reals = Vector<float, kWidth>;
using Words = Vector<uint32_t, kWidth>;

struct Column {
  const uint8_t* data;
  int64_t run_stride;
};

template <int kBits>
struct Weights {
  static constexpr int kRunBytes = kRun * kBits / 8, kPerWord = 32 / kBits, kTogether = 16 / kBits;

  const uint8_t* data;
  const float* scales;
  int64_t depth, columns, group_size;

  Column column(int64_t j) const {
    const int64_t first = j / kTogether * kTogether;
    return {data + first * depth * kBits / 8 + (j - first) * kRunBytes,
            std::min<int64_t>(kTogether, columns - first) * kRunBytes};
  }
  float scale(int64_t k, int64_t j) const { return scales[k / group_size * columns + j]; }

  // Calls `use(slot, levels)` for each vector of a run.
  [[gnu::always_inline]] static void widen_run(const uint8_t* run, const auto& use) {
#pragma GCC unroll 16
    for (int part = 0; part < kRun / kWidth; ++part) {
      Words words;
      std::memcpy(&words, run + part / kPerWord * sizeof words, sizeof words);
      words ^= kBits == 8 ? 0x80808080 : 0x88888888;
      const auto top =
          std::bit_cast<Vector<int32_t, kWidth>>(words << (32 - kBits - part % kPerWord * kBits));
      use(part * kWidth, __builtin_convertvector(top >> (32 - kBits), Reals));
    }
  }

  // For each slot of `widen_run`, the row of the run that it holds.
  static constexpr auto kRowOfSlot = [] {
    std::array<uint8_t, kRun> rows;
    for (int slot = 0; slot < kRun; ++slot) {
      const int part = slot / kWidth, word = part / kPerWord * kWidth + slot % kWidth;
      const int place = word * kPerWord + part % kPerWord, square = 8 * kTogether;
      rows[slot] = place / square * square + place % kTogether * 8 + place % square / kTogether;
    }
    return rows;
  }();
};

constexpr int kDots = 4;

// The products of one row with the columns from `left`, of which the last may repeat.
template <int kBits>
std::array<float, kDots> dots(const float* x, const Weights<kBits>& weights, int64_t left) {
  constexpr int kAhead = 4096;
  Column columns[kDots];
  for (int j = 0; j < kDots; ++j)
    columns[j] = weights.column(std::min(left + j, weights.columns - 1));
  Reals totals[kDots] = {};
  const float* scales = weights.scales;
  for (int64_t k = 0; k < weights.depth; scales += weights.columns) {
    Reals sums[kDots][2] = {};
    for (const int64_t end = std::min(k + weights.group_size, weights.depth); k < end; k += kRun) {
#pragma GCC unroll 4
      for (int j = 0; j < kDots; ++j) {
        __builtin_prefetch(columns[j].data + kAhead);
        weights.widen_run(columns[j].data,
                          [&](int slot, Reals levels) __attribute__((always_inline)) {
                            Reals factors;
                            std::memcpy(&factors, x + k + slot, sizeof factors);
                            sums[j][slot / kWidth % 2] += levels * factors;
                          });
        columns[j].data += columns[j].run_stride;
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < kDots; ++j) {
      totals[j] += (sums[j][0] + sums[j][1]) * scales[std::min(left + j, weights.columns - 1)];
    }
  }
  std::array<float, kDots> results = {};
  for (int j = 0; j < kDots; ++j) {
    for (int lane = 0; lane < kWidth; ++lane) results[j] += totals[j][lane];
  }
  return results;
}

template <int kBits>
void multiply(const Call& call) {
  const Array x = contiguous(call.inputs[0]), levels = contiguous(call.inputs[1]);
  const Array scales = contiguous(call.inputs[2]), bias = contiguous(call.inputs[3]);
  const int64_t depth = x.shape.back(), rows = x.numel() / depth, n = call.outputs[0].shape.back();
  const int64_t group_size = call.attributes.integer("group_size");
  const Weights<kBits> weights{levels.data<uint8_t>(), scales.data(), depth, n,
                               group_size > 0 ? group_size : depth};
  const Scratch<> permuted(x.numel());
  parallel_for(x.numel() / kRun, kMemoryGrain / kRun, [&](int64_t begin, int64_t end) {
    for (int64_t k = begin * kRun; k < end * kRun; k += kRun) {
      for (int slot = 0; slot < kRun; ++slot)
        permuted[k + slot] = x.data()[k + weights.kRowOfSlot[slot]];
    }
  });
  float* const y = call.outputs[0].data();

  if (rows > kThin) {
    const auto pack = [&](const BlockRange& block, float* panels) {
      pack_columns(block, panels, [&](int64_t j, float* target) {
        const Column column = weights.column(j);
        for (int64_t k = block.top; k < block.top + block.depth; k += kRun, target += kRun) {
          const uint8_t* run = column.data + k / kRun * column.run_stride;
          const float scale = weights.scale(k, j);
          __builtin_prefetch(run + kTileColumns * depth * kBits / 8, 0, 2);
          weights.widen_run(run, [&](int slot, Reals values) __attribute__((always_inline)) {
            values *= scale;
            std::memcpy(target + slot, &values, sizeof values);
          });
        }
      });
    };
    return gemm({permuted.data(), rows, depth, depth}, n, pack, {y, n, {bias.data()}});
  }
  parallel_for(ceil_div(n, kDots), kProductGrain / 2 / kDots / depth, [&](auto begin, auto end) {
    for (int64_t left = begin * kDots; left < end * kDots; left += kDots) {
      for (int64_t i = 0; i < rows; ++i) {
        const auto sums = dots(permuted.data() + i * depth, weights, left);
        for (int64_t j = left; j < std::min(left + kDots, n); ++j) {
          y[i * n + j] = sums[j - left] + (bias ? bias.data()[j] : 0);
        }
      }
    }
  });
}

void weight_only_linear(const Call& call) {
  run_in_float32(call, call.attributes.integer("bits") == 8 ? multiply<8> : multiply<4>);
}

bool accepts(const Call& call) {
  return Float32::contains(call.inputs[0].dtype) && Float32::contains(call.inputs[2].dtype);
}

const Registration kRegistration{"weight_only_linear", {weight_only_linear, accepts}};

}  // namespace
}  // namespace sampan
