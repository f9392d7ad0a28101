#include "cpu/int8/requantize.h"

#include <numeric>

#include "cpu/copy.h"
#include "cpu/elementwise/relu.h"
#include "cpu/int8/levels.h"
#include "cpu/simd/normal_distribution.h"
#include "runtime/parallel.h"

namespace sampan::int8 {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Has `x` computed here. A product is then rounded by itself, where fusing it with a sum would give
// other bits than a processor without FMA does. And the steps stay in the order written.
[[gnu::always_inline]] inline Vec settled(Vec x) {
#if defined(__x86_64__) && !defined(SAMPAN_EMULATED)
  asm volatile("" : "+v"(x));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(x));
#else
  asm volatile("" : "+m"(x));
#endif
  return x;
}

inline IntVec unordered(Vec a, Vec b) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  return IntVec(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
#else
  return (a != a) | (b != b);
#endif
}

Rounding rounding_of(const Call& call) {
  const std::string_view name = call.attributes.text("rounding");
  return name.empty()     ? Rounding::kNone
         : name == "even" ? Rounding::kToEven
                          : Rounding::kAwayFromZero;
}

// One pass over a block. Each pointer is at the block's start, and a null one skips its step.
struct Pass {
  const float* source;  // The bits of sums, if there is a `scale`.
  int64_t stride, height, width;
  void* target;
  int64_t target_stride;
  const float *out_scale = nullptr, *out_shift = nullptr;
  const float *scale = nullptr, *shift = nullptr, *residual = nullptr;
  int64_t residual_stride = 0;
  bool is_relu = false, is_hardswish = false;
  float high = 0;
};

constexpr int kRows = Requantization::kRows;

// Does kVectors from column `left` of some rows, and marks the lanes of `nans` that had no level.
template <Rounding kRounding, int kVectors>
[[gnu::always_inline]] inline void run_tile(const Pass& pass, const int64_t (&rows)[kRows],
                                            int64_t left, auto lanes, IntVec& nans) {
  constexpr int kCount = kRows * kVectors;
  const auto at = [&](int i, int64_t stride) {
    return rows[i / kVectors] * stride + left + i % kVectors * kLanes;
  };
  Vec x[kCount];
  const auto update = [&](const auto& step) {
    unrolled<kCount>([&](int i) { x[i] = settled(step(i)); });
  };
  const auto map = [&](const float* factors, const float* addends) {
    update([&](int i) { return x[i] * load(factors + at(i, 0), lanes); });
    update([&](int i) { return x[i] + load(addends + at(i, 0), lanes); });
  };
  if (pass.scale) {
    update([&](int i) { return to_floats(IntVec(load(pass.source + at(i, pass.stride)))); });
    map(pass.scale, pass.shift);
  } else {
    update([&](int i) { return load(pass.source + at(i, pass.stride), lanes); });
  }
  if (pass.residual)
    update([&](int i) { return x[i] + load(pass.residual + at(i, pass.residual_stride), lanes); });
  if (pass.is_hardswish) update([&](int i) { return hardswish(x[i]); });
  if (pass.is_relu) update([&](int i) { return min(splat(pass.high), relu(x[i])); });
  if (pass.out_scale) map(pass.out_scale, pass.out_shift);
  if constexpr (kRounding == Rounding::kNone) {
    unrolled<kCount>([&](int i) {
      store(static_cast<float*>(pass.target) + at(i, pass.target_stride), x[i], lanes);
    });
  } else {
    unrolled<kCount / 2>([&](int i) { nans |= unordered(x[2 * i], x[2 * i + 1]); });
    update([&](int i) { return min(x[i], splat(127)); });
    if constexpr (kRounding == Rounding::kAwayFromZero) {
      update([&](int i) { return max(x[i], splat(-127)); });
      update([&](int i) { return x[i] + with_sign_of(x[i], splat(0.49999997f)); });
    }
    unrolled<kVectors>([&](int group) {
      IntVec levels[4];
      int64_t offsets[4];
      unrolled<4>([&](int i) {
        const Vec y = x[4 * group + i];
        levels[i] =
            kRounding == Rounding::kToEven ? nearest_level(y) : __builtin_convertvector(y, IntVec);
        offsets[i] = at(4 * group + i, pass.target_stride);
      });
      store_levels<kVectors == 2>(static_cast<int8_t*>(pass.target), offsets, levels, lanes);
    });
  }
}

template <Rounding kRounding>
[[gnu::flatten, gnu::noinline]] void run(const Pass& shared) {
  constexpr std::integral_constant<int, kLanes> kWhole;
  const Pass pass = shared;  // A copy, which the stores cannot alias.
  IntVec nans = {};
  for (int64_t top = 0; top < pass.height; top += kRows) {
    int64_t rows[kRows], left = 0;  // The last row may repeat.
    unrolled<kRows>([&](int i) { rows[i] = std::min(top + i, pass.height - 1); });
    for (; left + 2 * kLanes <= pass.width; left += 2 * kLanes)
      run_tile<kRounding, 2>(pass, rows, left, kWhole, nans);
    for_each_vector(pass.width - left, [&](int64_t j, auto lanes) {
      run_tile<kRounding, 1>(pass, rows, left + j, lanes, nans);
    });
  }
  if (any(nans)) throw BadData{};
}

void run(const Pass& pass, Rounding rounding) {
  if (rounding == Rounding::kNone) return run<Rounding::kNone>(pass);
  rounding == Rounding::kToEven ? run<Rounding::kToEven>(pass) : run<Rounding::kAwayFromZero>(pass);
}

// Rounds to even, for levels of int16 from `-high - 1` to `high`.
[[gnu::flatten]] void run_wide(const Pass pass, float high) {
  IntVec nans = {};
  const auto levels = [&](const float* row, int64_t at, auto lanes) {
    const Vec x = settled(load(row + at, lanes) * load(pass.out_scale + at, lanes)) +
                  load(pass.out_shift + at, lanes);
    nans |= unordered(x, x);
    return rounded_bits(max(min(x, splat(high)), splat(-high - 1)) + kRounder<Vec>);
  };
  for (int64_t i = 0; i < pass.height; ++i) {
    const float* const row = pass.source + i * pass.stride;
    int16_t* const target = static_cast<int16_t*>(pass.target) + i * pass.target_stride;
    int64_t at = 0;
    for (; at + 2 * kLanes <= pass.width; at += 2 * kLanes)
      store(target + at, narrowed(levels(row, at, kLanes), levels(row, at + kLanes, kLanes)));
    for (; at < pass.width; ++at) target[at] = levels(row, at, 1)[0];
  }
  if (any(nans)) throw BadData{};
}

void quantize(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  // Short rows are joined, to fill whole vectors.
  const int64_t channels = call.inputs[1].numel();
  const int64_t joined = std::gcd(x.numel() / channels, channels == 1    ? 512
                                                        : channels < 128 ? 32
                                                                         : 1);
  const int64_t width = joined * channels;
  const Array scales = contiguous(call.inputs[1].broadcast_to({joined, channels}));
  const Array shifts = contiguous(call.inputs[2].broadcast_to({joined, channels}));
  const Array& y = call.outputs[0];
  const bool is_wide = y.dtype == DType::kInt16;
  const float high = is_wide ? (1 << (call.attributes.integer("bits") - 1)) - 1 : 0;
  const Rounding rounding = is_wide ? Rounding::kToEven : rounding_of(call);
  parallel_for(x.numel() / width, kMemoryGrain / width, [&](int64_t begin, int64_t end) {
    void* const target = y.data<char>() + begin * width * item_size(y.dtype);
    const Pass pass{x.data() + begin * width,
                    width,
                    end - begin,
                    width,
                    target,
                    width,
                    scales.data(),
                    shifts.data()};
    is_wide ? run_wide(pass, high) : run(pass, rounding);
  });
}

const Registration kRegistrations[] = {{"int8_quantize", {quantize, any_dtype}},
                                       {"int16_quantize", {quantize, any_dtype}}};

bool fits_registers(std::string_view activation) {
  return activation.empty() || activation == "relu" || activation == "relu6" ||
         activation == "hardswish";
}

MapLoop find_activation(std::string_view name) {
  constexpr Kernel gelu = map_kernel<1>(exact_gelu);
  const Kernel* kernel = name == "gelu" ? &gelu : find_kernel(std::string(name));
  return kernel ? kernel->map_loop : nullptr;
}

}  // namespace

bool Requantization::accepts(const Call& call) {
  const std::string_view activation = call.attributes.text("activation");
  return fits_registers(activation) || find_activation(activation);
}

Requantization::Requantization(const Call& call)
    : scale_(contiguous(call.inputs[2])),
      shift_(contiguous(call.inputs[3])),
      residual_(contiguous(call.inputs[4])),
      out_scale_(contiguous(call.inputs[5])),
      out_shift_(contiguous(call.inputs[6])),
      result_(call.outputs[0]),
      rounding_(rounding_of(call)) {
  const std::string_view activation = call.attributes.text("activation");
  is_relu_ = activation.starts_with("relu");
  high_ = activation == "relu6" ? 6 : kInfinity;
  is_hardswish_ = activation == "hardswish";
  activation_ = fits_registers(activation) ? nullptr : find_activation(activation);
}

void Requantization::apply(int32_t* sums, int64_t stride, int64_t top, int64_t left, int64_t height,
                           int64_t width) const {
  const int64_t channels = result_.shape.back(), start = top * channels + left;
  const auto from = [](const Array& x, int64_t at) { return x ? x.data() + at : nullptr; };
  void* const target = result_.data<char>() + start * (rounding_ == Rounding::kNone ? 4 : 1);
  Pass pass{reinterpret_cast<const float*>(sums), stride, height, width, target, channels};
  Pass last = pass;
  pass.scale = from(scale_, left), pass.shift = from(shift_, left);
  pass.residual = from(residual_, start), pass.residual_stride = channels;
  if (activation_) {
    pass.target = sums, pass.target_stride = stride;
    run(pass, Rounding::kNone);
    // Past its width, a row is given a value at which no function is slow.
    for (int64_t i = 0; i < height && width < stride; ++i)
      std::fill(sums + i * stride + width, sums + (i + 1) * stride, std::bit_cast<int32_t>(1.0f));
    const MapBlock block{{{{sums, 0, false}}}, sums, 1, height * stride};
    activation_(block, &block);  // The function has no state, so any address serves.
  } else {
    last = pass;
  }
  last.is_relu = is_relu_, last.is_hardswish = is_hardswish_, last.high = high_;
  last.out_scale = from(out_scale_, left), last.out_shift = from(out_shift_, left);
  run(last, rounding_);
}

}  // namespace sampan::int8
