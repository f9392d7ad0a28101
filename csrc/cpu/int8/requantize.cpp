#include "cpu/int8/requantize.h"

#include <numeric>

#include "cpu/copy.h"
#include "cpu/elementwise/relu.h"
#include "cpu/int8/dot.h"
#include "runtime/parallel.h"

namespace sampan::int8 {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Rounds the product by itself. Fused, it would give other bits than a processor without FMA does.
[[gnu::always_inline]] inline Vec multiply_then_add(Vec x, Vec factor, Vec addend) {
  Vec product = x * factor;
#if defined(__x86_64__)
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

// Halves go to the even neighbor.
inline IntVec nearest(Vec x) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  return IntVec(_mm256_cvtps_epi32(x));
#else
  return rounded_bits(x + kRounder<Vec>);
#endif
}

Rounding rounding_of(const Call& call) {
  const std::string_view name = call.attributes.text("rounding");
  return name.empty()     ? Rounding::kNone
         : name == "even" ? Rounding::kToEven
                          : Rounding::kAwayFromZero;
}

// The steps form a long chain, so several rows go through each step together to hide its latency.
constexpr int kRows = 4;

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
      constexpr bool kToEven = kRounding == Rounding::kToEven;
      for (int i = 0; i < kRows; i += 2) nans_ |= unordered(x[i], x[i + 1]);
      for_rows([&](int i) { x[i] = min(max(x[i], splat(kToEven ? -128 : -127)), splat(127)); });
      IntVec levels[kRows];
      for_rows([&](int i) {
        levels[i] = kToEven ? nearest(x[i])
                            : __builtin_convertvector(x[i] + with_sign_of(x[i], splat(0.49999997f)),
                                                      IntVec);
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

}  // namespace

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
}

void Requantization::apply(const int32_t* sums, int64_t stride, int64_t top, int64_t left,
                           int64_t height, int64_t width) const {
  with_writer(rounding_, result_.address, [=, this](auto writer) __attribute__((flatten)) {
    // Copies, which the stores cannot alias.
    const auto from_left = [&](const Array& x) { return x ? x.data() + left : nullptr; };
    const float *scale = from_left(scale_), *shift = from_left(shift_),
                *residual = residual_.data();
    const float *out_scale = from_left(out_scale_), *out_shift = from_left(out_shift_);
    const int64_t channels = result_.shape.back();
    const Vec high = splat(high_);
    const bool is_hardswish = is_hardswish_, is_relu = is_relu_;
    for (int64_t first = 0; first < height; first += kRows) {
      const int32_t* rows[kRows];
      int64_t starts[kRows];
      for_rows([&](int i) {
        const int64_t row = std::min(first + i, height - 1);  // The last may repeat.
        rows[i] = sums + row * stride, starts[i] = (top + row) * channels + left;
      });
      for_each_vector(width, [&](int64_t j, auto lanes) {
        Vec x[kRows];
        int64_t at[kRows];
        const auto map = [&](const float* factors, const float* addends) {
          const Vec factor = load(factors + j, lanes), addend = load(addends + j, lanes);
          for_rows([&](int i) { x[i] = multiply_then_add(x[i], factor, addend); });
        };
        for_rows([&](int i) { x[i] = to_floats(load(rows[i] + j)), at[i] = starts[i] + j; });
        map(scale, shift);
        if (residual) for_rows([&](int i) { x[i] += load(residual + at[i], lanes); });
        if (is_hardswish) for_rows([&](int i) { x[i] = hardswish(x[i]); });
        if (is_relu) for_rows([&](int i) { x[i] = min(high, relu(x[i])); });
        if (out_scale) map(out_scale, out_shift);
        writer.write(x, at, lanes);
      });
    }
    writer.check();
  });
}

}  // namespace sampan::int8
