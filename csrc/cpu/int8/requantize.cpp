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

// Rounds the product by itself. Fused, it would give other bits than a processor without FMA does.
[[gnu::always_inline]] inline Vec multiply_then_add(Vec x, Vec factor, Vec addend) {
  Vec product = x * factor;
#if defined(SAMPAN_EMULATED)
  asm("" : "+m"(product));
#elif defined(__x86_64__)
  asm("" : "+v"(product));
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#endif
  return product + addend;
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

constexpr int kRows = Requantization::kRows;

[[gnu::always_inline]] inline void for_rows(const auto& step) {
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) step(i);
}

// Stores floats as they are, or as levels.
template <Rounding kRounding>
class Writer {
 public:
  explicit Writer(void* target) : target_(target) {}

  [[gnu::always_inline]] void write(Vec (&x)[kRows], const int64_t (&at)[kRows], int64_t lanes) {
    if constexpr (kRounding == Rounding::kNone) {
      for_rows([&](int i) { store(static_cast<float*>(target_) + at[i], x[i], lanes); });
    } else {
      for (int i = 0; i < kRows; i += 2) nans_ |= unordered(x[i], x[i + 1]);
      IntVec levels[kRows];
      for_rows([&](int i) {
        const Vec below = min(x[i], splat(127));
        if constexpr (kRounding == Rounding::kToEven) {
          levels[i] = nearest_level(below);
        } else {
          const Vec y = max(below, splat(-127));
          levels[i] = __builtin_convertvector(y + with_sign_of(y, splat(0.49999997f)), IntVec);
        }
      });
      store_levels(static_cast<int8_t*>(target_), at, levels, lanes);
    }
  }

  // No level stands for NaN.
  void check() const {
    if (any(nans_)) throw BadData{};
  }

 private:
  void* target_;
  IntVec nans_ = {};
};

void with_writer(Rounding rounding, void* target, const auto& body) {
  if (rounding == Rounding::kNone) return body(Writer<Rounding::kNone>(target));
  if (rounding == Rounding::kToEven) return body(Writer<Rounding::kToEven>(target));
  body(Writer<Rounding::kAwayFromZero>(target));
}

void quantize(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  // With one scale, rows need not follow the last axis, which may be short.
  const int64_t width = call.inputs[1].numel() > 1 ? x.shape.back() : std::gcd(x.numel(), 512);
  const Array scales = contiguous(call.inputs[1].broadcast_to({width}));
  const Array shifts = contiguous(call.inputs[2].broadcast_to({width}));
  parallel_for(x.numel() / width, kMemoryGrain / width, [&](int64_t begin, int64_t end) {
    with_writer(
        rounding_of(call), call.outputs[0].address,
        [=, source = x.data(), scale = scales.data(), shift = shifts.data()](auto writer)
            __attribute__((flatten)) {
              for (int64_t top = begin, last = end - 1, step = width; top <= last; top += kRows) {
                for_each_vector(step, [&](int64_t j, auto lanes) {
                  Vec values[kRows];
                  int64_t at[kRows];
                  for_rows([&](int i) {
                    at[i] = std::min(top + i, last) * step + j;
                    values[i] = multiply_then_add(load(source + at[i], lanes),
                                                  load(scale + j, lanes), load(shift + j, lanes));
                  });
                  writer.write(values, at, lanes);
                });
              }
              writer.check();
            });
  });
}

const Registration kRegistration{"int8_quantize", {quantize, any_dtype}};

// One pass over a block. Each pointer is at the block's start, and a null one skips its step.
struct Pass {
  const int32_t* sums;  // Floats, if there is no `scale`.
  int64_t stride, height, width;
  void* target;
  int64_t target_stride;
  const float *scale = nullptr, *shift = nullptr, *residual = nullptr;
  int64_t residual_stride = 0;
  const float *out_scale = nullptr, *out_shift = nullptr;
  bool is_relu = false, is_hardswish = false;
  float high = 0;
};

template <bool kHasResidual>
[[gnu::flatten]] void run(const Pass pass, auto writer) {
  const Vec high = splat(pass.high);
  for (int64_t first = 0; first < pass.height; first += kRows) {
    int64_t rows[kRows];
    for_rows(
        [&](int i) { rows[i] = std::min(first + i, pass.height - 1); });  // The last may repeat.
    for_each_vector(pass.width, [&](int64_t j, auto lanes) {
      Vec x[kRows];
      int64_t at[kRows];
      const auto map = [&](const float* factors, const float* addends) {
        const Vec factor = load(factors + j, lanes), addend = load(addends + j, lanes);
        for_rows([&](int i) { x[i] = multiply_then_add(x[i], factor, addend); });
      };
      for_rows([&](int i) {
        x[i] = Vec(load(pass.sums + rows[i] * pass.stride + j));
        at[i] = rows[i] * pass.target_stride + j;
      });
      if (pass.scale)
        for_rows([&](int i) { x[i] = to_floats(IntVec(x[i])); }), map(pass.scale, pass.shift);
      if constexpr (kHasResidual) {
        for_rows([&](int i) {
          x[i] += load(pass.residual + rows[i] * pass.residual_stride + j, lanes);
        });
      }
      if (pass.is_hardswish) for_rows([&](int i) { x[i] = hardswish(x[i]); });
      if (pass.is_relu) for_rows([&](int i) { x[i] = min(high, relu(x[i])); });
      if (pass.out_scale) map(pass.out_scale, pass.out_shift);
      writer.write(x, at, lanes);
    });
  }
  writer.check();
}

void run(const Pass& pass, Rounding rounding) {
  with_writer(rounding, pass.target, [&](auto writer) {
    pass.residual ? run<true>(pass, writer) : run<false>(pass, writer);
  });
}

bool fits_registers(std::string_view activation) {
  return activation.empty() || activation == "relu" || activation == "relu6" ||
         activation == "hardswish";
}

MapLoop find_activation(std::string_view name) {
  constexpr Kernel gelu = map_kernel<1>([](Vec x) { return x * normal(x).cdf; });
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
  Pass pass{sums, stride, height, width, target, channels};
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
