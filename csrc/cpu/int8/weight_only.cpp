// The product of floats with int8 or int4 weights, in the layout of `sampan.nn.ops.weight_only`.
//
// Weights are widened in the order that is cheapest, and the rows of `x` are permuted to match.
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/gemm/pack.h"

namespace sampan {
namespace {

// The weights of a column lie in runs of this many.
constexpr int kRun = 64;
// Up to this many rows, widening the weights again for every few costs less than packing them.
constexpr int64_t kThin = 8;
// Bytes between a weight and the one that is fetched as it is used.
constexpr int kAhead = 1024;
// So many sums hide the latency of a multiply-add.
constexpr int kSums = 8;

// Moves a byte of each word to its top, and clears the rest.
template <int kByte, class Words>
[[gnu::always_inline]] inline Words raised(Words words) {
#if defined(__AVX2__)
  if constexpr (sizeof words == 32 && (kByte == 1 || kByte == 2)) {
    Words order;
    for (unsigned i = 0; i < sizeof order / 4; ++i) order[i] = (i % 4 * 4 + kByte) << 24 | 0x808080;
    return Words(_mm256_shuffle_epi8(__m256i(words), __m256i(order)));
  }
#endif
  return kByte ? words << (24 - 8 * kByte) & 0xff000000 : words << 24;
}

struct Column {
  const uint8_t* data;
  int64_t run_stride;
};

template <int kBits>
struct Weights {
  static constexpr int kRunBytes = kRun * kBits / 8, kPerWord = 32 / kBits, kTogether = 16 / kBits;
  static constexpr int kWidth = std::min(kLanes, kRunBytes / 4);
  // A level is widened from the top of its word, which saves a shift. `x` makes up for that.
  static constexpr float kUnit = 1.0f / (1 << (32 - kBits));

  using Reals = Vector<float, kWidth>;
  using Words = Vector<uint32_t, kWidth>;

  const uint8_t* data;
  const float* scales;
  int64_t depth, columns, group_size;

  Column column(int64_t j) const {
    const int64_t first = j / kTogether * kTogether;
    return {data + first * depth * kBits / 8 + (j - first) * kRunBytes,
            std::min<int64_t>(kTogether, columns - first) * kRunBytes};
  }
  float scale(int64_t k, int64_t j) const { return scales[k / group_size * columns + j]; }

  // Calls `use(j, slot, levels)` for each vector of a run of each column. They take turns, so that
  // neighboring sums do not wait for each other.
  template <int kCount>
  [[gnu::always_inline]] static void widen_runs(const Column* columns, const auto& use) {
#pragma GCC unroll 16
    for (int part = 0; part < kRun / kWidth; part += 4) {
      Words words[kCount];
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        std::memcpy(words + j, columns[j].data + part / kPerWord * sizeof(Words), sizeof(Words));
        words[j] ^= kBits == 8 ? 0x80808080 : 0x88888888;
        if (kBits == 4) words[j] = (part % 8 ? words[j] : words[j] << 4) & 0xf0f0f0f0;
      }
      const auto widen = [&](auto byte) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (int j = 0; j < kCount; ++j) {
          const auto levels = std::bit_cast<Vector<int32_t, kWidth>>(raised<byte()>(words[j]));
          use(j, (part + byte) * kWidth, __builtin_convertvector(levels, Reals));
        }
      };
      [&]<int... kByte>(std::integer_sequence<int, kByte...>) __attribute__((always_inline)) {
        (widen(std::integral_constant<int, kByte>{}), ...);
      }(std::make_integer_sequence<int, 4>{});
    }
  }

  // For each slot of `widen_runs`, the row of the run that it holds.
  static constexpr auto kRowOfSlot = [] {
    std::array<uint8_t, kRun> rows;
    for (int slot = 0; slot < kRun; ++slot) {
      const int part = slot / kWidth, word = part / kPerWord * kWidth + slot % kWidth;
      const int within = part % 4 * (8 / kBits) + part % kPerWord / 4;
      const int place = word * kPerWord + within, square = 8 * kTogether;
      rows[slot] = place / square * square + place % kTogether * 8 + place % square / kTogether;
    }
    return rows;
  }();
};

// Adds to `y` the products of `kRows` rows with kSums / kRows columns. Any from `right` are idle.
template <int kBits, int kRows>
void add_dots(const float* x, const Weights<kBits>& weights, const int64_t* numbers, int64_t right,
              float* y) {
  using Reals = typename Weights<kBits>::Reals;
  constexpr int kColumns = kSums / kRows, kTurns = 2;
  const int64_t depth = weights.depth;
  Column columns[kColumns];
  for (int j = 0; j < kColumns; ++j) columns[j] = weights.column(std::min(numbers[j], right - 1));
  Reals totals[kSums] = {};
  const float* scales = weights.scales;
  for (int64_t k = 0; k < depth; scales += weights.columns) {
    Reals sums[kSums] = {};
    for (const int64_t end = std::min(k + weights.group_size, depth); k < end; k += kRun) {
#pragma GCC unroll 8
      for (int first = 0; first < kColumns; first += kTurns) {
        const auto add = [&](int j, int slot, Reals levels) __attribute__((always_inline)) {
#pragma GCC unroll 4
          for (int i = 0; i < kRows; ++i) {
            Reals factors;
            std::memcpy(&factors, x + i * depth + k + slot, sizeof factors);
            sums[i * kColumns + first + j] += levels * factors;
          }
        };
        weights.template widen_runs<kTurns>(columns + first, add);
#pragma GCC unroll 4
        for (int j = first; j < first + kTurns; ++j) {
          __builtin_prefetch(columns[j].data + kAhead);
          columns[j].data += columns[j].run_stride;
        }
        // GCC would keep the factors for the next column, and spill sums for them.
        asm("" : "+r"(x));
      }
    }
#pragma GCC unroll 8
    for (int s = 0; s < kSums; ++s) {
      totals[s] += sums[s] * scales[std::min(numbers[s % kColumns], right - 1)];
    }
  }
#pragma GCC unroll 8
  for (int s = 0; s < kSums; ++s) {
    Vec total = {};
    std::memcpy(&total, totals + s, sizeof(Reals));
    const int64_t j = numbers[s % kColumns];
    if (j < right) y[s / kColumns * weights.columns + j] += sum_lanes(total);
  }
}

// Memory delivers several distant streams faster than one, so the columns [left, right) are cut
// into parts that are read side by side.
template <int kBits>
void add_thin_product(const float* x, int64_t rows, const Weights<kBits>& weights, int64_t left,
                      int64_t right, float* y) {
  constexpr int kTogether = Weights<kBits>::kTogether;
  const int64_t part = ceil_div(right - left, kSums) * kTogether;
  for (int64_t first = left; first < left + part; first += kTogether) {
    int64_t numbers[kSums];
    for (int j = 0; j < kSums; ++j) numbers[j] = first + j / kTogether * part + j % kTogether;
    for (int64_t i = 0, height; i < rows; i += height) {
      height = std::bit_floor(std::min<uint64_t>(rows - i, 4));
      const auto add = height == 4   ? add_dots<kBits, 4>
                       : height == 2 ? add_dots<kBits, 2>
                                     : add_dots<kBits, 1>;
      for (int j = 0; j < kSums; j += kSums / height) {
        add(x + i * weights.depth, weights, numbers + j, right, y + i * weights.columns);
      }
    }
  }
}

float dot(const float* a, const float* b, int64_t count) {
  Vec sum = {};
  for (int64_t k = 0; k < count; k += kLanes) sum += load(a + k) * load(b + k);
  return sum_lanes(sum);
}

template <int kBits>
void multiply(const Call& call) {
  const Array x = contiguous(call.inputs[0]), levels = contiguous(call.inputs[1]);
  const Array scales = contiguous(call.inputs[2]), bias = contiguous(call.inputs[3]);
  const Array row_scales = contiguous(call.inputs[4]), row_means = contiguous(call.inputs[5]);
  const int64_t depth = x.shape.back(), rows = x.numel() / depth, n = call.outputs[0].shape.back();
  const int64_t group_size = call.attributes.integer("group_size");
  const Weights<kBits> weights{levels.data<uint8_t>(), scales.data(), depth, n,
                               group_size > 0 ? group_size : depth};
  const Scratch<> permuted(x.numel());
  float* const y = call.outputs[0].data();
  parallel_for(rows, kMemoryGrain / (depth + n), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const float* const row = x.data() + i * depth;
      for (int64_t top = 0; top < depth; top += kRun) {
        float run[kRun];
        for (int k = 0; k < kRun; k += kLanes) {
          const Vec factor = row_scales ? load(row_scales.data() + top + k) : splat(1);
          store(run + k, load(row + top + k) * factor * weights.kUnit);
        }
        float* const target = permuted.data() + i * depth + top;
        for (int slot = 0; slot < kRun; ++slot) target[slot] = run[weights.kRowOfSlot[slot]];
      }
      const Vec shared = splat(row_means ? dot(row, row_means.data(), depth) : 0);
      for_each_vector(n, [&](int64_t j, auto lanes) {
        store(y + i * n + j, bias ? shared + load(bias.data() + j, lanes) : shared, lanes);
      });
    }
  });

  if (rows > kThin) {
    const auto pack = [&](const BlockRange& block, float* panels) {
      pack_columns(block, panels, [&](int64_t j, float* target) {
        const Column column = weights.column(j);
        for (int64_t k = block.top; k < block.top + block.depth; k += kRun, target += kRun) {
          const Column run{column.data + k / kRun * column.run_stride, 0};
          const float scale = weights.scale(k, j);
          __builtin_prefetch(run.data + kTileColumns * depth * kBits / 8, 0, 2);
          weights.template widen_runs<1>(
              &run, [&](int, int slot, auto values) __attribute__((always_inline)) {
                values *= scale;
                std::memcpy(target + slot, &values, sizeof values);
              });
        }
      });
    };
    return gemm({permuted.data(), rows, depth, depth}, n, pack, Product{y, n}.accumulating());
  }
  parallel_shares(ceil_div(n, kSums), kProductGrain / 2 / kSums / depth, [&](auto begin, auto end) {
    add_thin_product(permuted.data(), rows, weights, begin * kSums, std::min(end * kSums, n), y);
  });
}

void weight_only_linear(const Call& call) {
  run_in_float32(call, call.attributes.integer("bits") == 8 ? multiply<8> : multiply<4>);
}

bool accepts(const Call& call) {
  const auto is_float32 = [](const Array& x) { return Float32::contains(x.dtype); };
  return is_float32(call.inputs[0]) && std::ranges::all_of(call.inputs.subspan(2), is_float32);
}

const Registration kRegistration{"weight_only_linear", {weight_only_linear, accepts}};

}  // namespace
}  // namespace sampan
