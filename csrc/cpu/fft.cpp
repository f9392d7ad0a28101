// Fourier transforms of a batch of float32 signals, one to each lane, by Stockham's algorithm.
// A long complex signal is folded into such a batch. Lengths with a large prime factor, and other
// single signals, are left to NumPy.
#include <vector>

#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/simd/trigonometry.h"

namespace sampan {
namespace {

constexpr int kLargestRadix = 31;
// A signal takes four vectors for each sample.
constexpr int64_t kLongestSignal = 1 << 15;
// Four times a position in a folded signal must fit an int32.
constexpr int64_t kShortestFolded = 1 << 12, kLongestFolded = 1 << 26;

struct ComplexVec {
  Vec real, imag;

  ComplexVec operator+(ComplexVec z) const { return {real + z.real, imag + z.imag}; }
  ComplexVec operator-(ComplexVec z) const { return {real - z.real, imag - z.imag}; }
  ComplexVec operator*(float x) const { return {real * x, imag * x}; }
  ComplexVec operator*(Complex64 w) const {
    return {real * w.real - imag * w.imag, real * w.imag + imag * w.real};
  }
  ComplexVec operator*(ComplexVec w) const {
    return {real * w.real - imag * w.imag, real * w.imag + imag * w.real};
  }
  ComplexVec conj() const { return {real, -imag}; }
  ComplexVec times_minus_i() const { return {imag, -real}; }
};

// exp(-2 pi i k / n) for each k below n.
std::vector<Complex64> roots_of_unity(int64_t n) {
  constexpr int kWidth = kLanesOf<double>;
  std::vector<Complex64> roots(round_up(n, kWidth));
  for (int64_t k = 0; k < n; k += kWidth) {
    DoubleVec quarters;
    for (int lane = 0; lane < kWidth; ++lane) quarters[lane] = -4.0 * (k + lane);
    quarters /= static_cast<double>(n);
    const DoubleVec whole = round(quarters);
    const auto [sine, cosine] = sin_cos<DoubleVec>((quarters - whole) * (std::numbers::pi / 2),
                                                   rounded_bits(whole + kRounder<DoubleVec>));
    for (int lane = 0; lane < kWidth; ++lane)
      roots[k + lane] = {float(cosine[lane]), float(sine[lane])};
  }
  return roots;
}

// 0 if `n` has no factor that is small enough.
int next_radix(int64_t n) {
  if (n % 4 == 0) return 4;
  for (int radix = 2; radix <= kLargestRadix; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 0;
}

// Splits `stride` interleaved transforms of `radix * parts` samples into `radix` times as many.
// `roots[k * spacing]` are the roots of unity of that order. A kRadix of 0 stands for any odd one.
template <int kRadix>
void butterflies(int radix, int64_t parts, int64_t stride, const Complex64* roots, int64_t spacing,
                 const ComplexVec* __restrict x, ComplexVec* __restrict y) {
  if (kRadix) radix = kRadix;
  constexpr int kRoom = kRadix ? kRadix : kLargestRadix;
  Complex64 turns[kRoom], twiddles[kRoom];
  for (int k = 0; k < radix; ++k) turns[k] = roots[k * parts * spacing];
  for (int64_t part = 0; part < parts; ++part) {
    for (int k = 1; k < radix; ++k) twiddles[k] = roots[k * part * spacing];
    for (int64_t i = 0; i < stride; ++i) {
      const auto in = [&](int k) { return x[i + stride * (part + k * parts)]; };
      const auto out = [&](int k, ComplexVec z) {
        y[i + stride * (radix * part + k)] = k ? z * twiddles[k] : z;
      };
      if constexpr (kRadix == 2) {
        out(0, in(0) + in(1)), out(1, in(0) - in(1));
      } else if constexpr (kRadix == 4) {
        const ComplexVec a = in(0) + in(2), b = in(0) - in(2), c = in(1) + in(3);
        const ComplexVec d = (in(1) - in(3)).times_minus_i();
        out(0, a + c), out(1, b + d), out(2, a - c), out(3, b - d);
      } else {
        // Samples k and radix - k meet conjugate roots, and so do the results.
        ComplexVec total = in(0);
        for (int k = 1; 2 * k < radix; ++k) total = total + (in(k) + in(radix - k));
        out(0, total);
#pragma GCC unroll 2
        for (int j = 1; 2 * j < radix; ++j) {
          ComplexVec even = in(0), odd{};
#pragma GCC unroll 2
          for (int k = 1; 2 * k < radix; ++k) {
            even = even + (in(k) + in(radix - k)) * turns[j * k % radix].real;
            odd = odd + (in(k) - in(radix - k)) * turns[j * k % radix].imag;
          }
          out(j, even - odd.times_minus_i()), out(radix - j, even + odd.times_minus_i());
        }
      }
    }
  }
}

// One thread's kLanes signals of `length` samples, with room for one more sample.
class Signals {
 public:
  // `roots` are those of order `length * spacing`.
  Signals(int64_t length, const Complex64* roots, int64_t spacing)
      : length_(length), roots_(roots), spacing_(spacing), memory_(2 * (length + kSlack)) {
    data = memory_.data(), spare = data + length + kSlack;
  }

  // From and to `rows` adjacent rows of `count` samples.
  void read_rows(const float* x, int64_t rows, int64_t count) {
    if (rows < kLanes) std::fill_n(data, count, ComplexVec{});
    transpose(x, 2 * count, reinterpret_cast<float*>(data), kLanes, 2 * count, rows);
  }
  void write_rows(float* out, int64_t rows, int64_t count) const {
    transpose(reinterpret_cast<const float*>(data), kLanes, out, 2 * count, rows, 2 * count);
  }

  // From and to `columns` adjacent columns of a matrix that is `width` samples wide.
  void read_columns(const float* x, int64_t columns, int64_t width) {
    const int64_t lower = std::min<int64_t>(2 * columns, kLanes), upper = 2 * columns - lower;
    for (int64_t i = 0; i < length_; ++i, x += 2 * width) {
      const Vec a = load(x, lower), b = load(x + lower, upper);
      data[i] = {alternate_lanes<0>(a, b), alternate_lanes<1>(a, b)};
    }
  }
  void write_columns(float* out, int64_t columns, int64_t width, float scale) const {
    const int64_t lower = std::min<int64_t>(2 * columns, kLanes), upper = 2 * columns - lower;
    for (int64_t i = 0; i < length_; ++i, out += 2 * width) {
      const auto [real, imag] = data[i] * scale;
      store(out, interleave_lanes<0>(real, imag), lower);
      store(out + lower, interleave_lanes<1>(real, imag), upper);
    }
  }

  // Without scaling. The inverse is the same transform, read backward.
  void transform(bool inverse) {
    for (int64_t rest = length_, stride = 1; rest > 1; std::swap(data, spare)) {
      const int radix = next_radix(rest);
      constexpr std::array kPasses{butterflies<0>, butterflies<2>, butterflies<3>, butterflies<4>,
                                   butterflies<5>};
      rest /= radix;
      kPasses[radix > 5 ? 0 : radix - 1](radix, rest, stride, roots_, stride * spacing_, data,
                                         spare);
      stride *= radix;
    }
    if (inverse) std::reverse(data + 1, data + length_);
  }

  ComplexVec *data, *spare;

 private:
  // It also keeps the two buffers from lying a multiple of 4 KiB apart.
  static constexpr int64_t kSlack = 9;

  int64_t length_;
  const Complex64* roots_;
  int64_t spacing_;
  Scratch<ComplexVec> memory_;
};

// Calls `body(signals, roots, group)` for each of `groups`, in parallel.
template <class Body>
void for_each_group(int64_t groups, int64_t length, int64_t spacing, const Body& body) {
  const std::vector<Complex64> roots = roots_of_unity(length * spacing);
  parallel_for(groups, kMemoryGrain / (4 * kLanes * length), [&](int64_t group, int64_t end) {
    Signals signals(length, roots.data(), spacing);
    for (; group < end; ++group) body(signals, roots.data(), group);
  });
}

bool has_small_factors(int64_t length) {
  while (length > 1 && next_radix(length)) length /= next_radix(length);
  return length == 1;
}

// Whether the signals are too few to fill the lanes, or too long for the cache.
bool is_folded(const AroundAxis& axis) {
  return axis.inner == 1 && axis.length >= kShortestFolded && axis.length <= kLongestFolded &&
         (axis.outer < 4 || axis.length > kLongestSignal) && has_small_factors(axis.length);
}

// exp(2 pi i k / n), for k below about n. The angle is reduced in integers, which is exact.
ComplexVec turn(IntVec k, int32_t n) {
  const IntVec quarters = __builtin_convertvector(to_floats(k) * (4.0f / n) + 0.5f, IntVec);
  const auto step = static_cast<float>(std::numbers::pi / 2 / n);
  const auto [sine, cosine] = sin_cos<Vec>(to_floats(4 * k - quarters * n) * step, quarters & 3);
  return {cosine, sine};
}

// Bailey's four steps: transform the columns of the signal as a matrix, turn each element by the
// product of its coordinates, transpose, and transform the columns again.
void transform_folded(const float* x, float* out, int64_t length, bool inverse, float scale) {
  int64_t height = std::sqrt(length);
  while (length % height != 0) --height;
  const int64_t width = length / height;
  const Scratch<float> middle(2 * length);
  for_each_group(ceil_div(width, kLanes), height, 1, [&](Signals& signals, auto, int64_t group) {
    const int64_t column = group * kLanes, columns = std::min<int64_t>(kLanes, width - column);
    signals.read_columns(x + 2 * column, columns, width);
    signals.transform(inverse);
    for (int32_t row = 1; row < height; ++row) {
      const ComplexVec w = turn((lane_indices() + static_cast<int32_t>(column)) * row, length);
      signals.data[row] = signals.data[row] * (inverse ? w : w.conj());
    }
    signals.write_rows(middle.data() + 2 * column * height, columns, height);
  });
  for_each_group(ceil_div(height, kLanes), width, 1, [&](Signals& signals, auto, int64_t group) {
    const int64_t column = group * kLanes, columns = std::min<int64_t>(kLanes, height - column);
    signals.read_columns(middle.data() + 2 * column, columns, height);
    signals.transform(inverse);
    signals.write_columns(out + 2 * column, columns, height, scale);
  });
}

void fourier(const Call& call) {
  const Array input = contiguous_as(call.inputs[0], DType::kComplex64);
  const AroundAxis axis(input.shape, call.attributes.integer("axis"));
  const int64_t length = axis.length, inner = axis.inner, strips = ceil_div(inner, kLanes);
  const bool inverse = call.attributes.flag("inverse");
  const std::string_view norm = call.attributes.text("norm");
  const float scale = norm == "ortho"                   ? 1 / std::sqrt(length)
                      : (norm == "backward") == inverse ? 1.0 / length
                                                        : 1;
  const float* x = input.data();
  float* out = call.outputs[0].data();
  if (is_folded(axis)) {
    for (int64_t at = 0; at < 2 * input.numel(); at += 2 * length)
      transform_folded(x + at, out + at, length, inverse, scale);
    return;
  }
  const int64_t groups = inner == 1 ? ceil_div(axis.outer, kLanes) : axis.outer * strips;
  for_each_group(groups, length, 1, [&](Signals& signals, const Complex64*, int64_t group) {
    if (inner == 1) {
      const int64_t row = group * kLanes, rows = std::min<int64_t>(kLanes, axis.outer - row);
      signals.read_rows(x + 2 * row * length, rows, length);
      signals.transform(inverse);
      for (int64_t i = 0; scale != 1 && i < length; ++i) signals.data[i] = signals.data[i] * scale;
      return signals.write_rows(out + 2 * row * length, rows, length);
    }
    const int64_t column = group % strips * kLanes,
                  first = group / strips * length * inner + column;
    const int64_t columns = std::min<int64_t>(kLanes, inner - column);
    signals.read_columns(x + 2 * first, columns, inner);
    signals.transform(inverse);
    signals.write_columns(out + 2 * first, columns, inner, scale);
  });
}

// A real signal is transformed as a complex one of half the length, whose parts are its even and
// its odd samples. Their spectra are then told apart by symmetry.
void rfft(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t half = input.shape.back() / 2, count = input.numel() / (2 * half);
  const float scale = 0.5 * call.attributes.real("scale");
  const bool is_adjoint = call.attributes.flag("adjoint");
  for_each_group(
      ceil_div(count, kLanes), half, 2,
      [&](Signals& signals, const Complex64* roots, int64_t group) {
        const int64_t row = group * kLanes, rows = std::min<int64_t>(kLanes, count - row);
        signals.read_rows(input.data() + 2 * row * half, rows, half);
        signals.transform(false);
        signals.data[half] = signals.data[0];
        for (int64_t k = 0; k <= half; ++k) {
          const ComplexVec a = signals.data[k], b = signals.data[half - k].conj();
          const ComplexVec z = ((a + b) + (a - b).times_minus_i() * roots[k]) * scale;
          signals.spare[k] = !is_adjoint ? z : z.conj() * (k > 0 && k < half ? 2 : 1);
        }
        std::swap(signals.data, signals.spare);
        signals.write_rows(call.outputs[0].data() + 2 * row * (half + 1), rows, half + 1);
      });
}

void irfft(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t half = input.shape.back() - 1, count = input.numel() / (half + 1);
  const float scale = call.attributes.real("scale");
  const bool is_adjoint = call.attributes.flag("adjoint");
  for_each_group(
      ceil_div(count, kLanes), half, 2,
      [&](Signals& signals, const Complex64* roots, int64_t group) {
        const int64_t row = group * kLanes, rows = std::min<int64_t>(kLanes, count - row);
        signals.read_rows(input.data() + 2 * row * (half + 1), rows, half + 1);
        signals.data[0].imag = signals.data[half].imag = Vec{};
        for (int64_t k = 0; k < half; ++k) {
          const ComplexVec own = signals.data[k], mirrored = signals.data[half - k];
          const float sign = is_adjoint ? -1 : 1;
          const ComplexVec a{own.real, sign * own.imag}, b{mirrored.real, -sign * mirrored.imag};
          const ComplexVec z =
              (a + b) - (a - b).times_minus_i() * Complex64{roots[k].real, -roots[k].imag};
          signals.spare[k] = z * (is_adjoint && k > 0 ? 0.5f * scale : scale);
        }
        std::swap(signals.data, signals.spare);
        signals.transform(true);
        signals.write_rows(call.outputs[0].data() + 2 * row * half, rows, half);
      });
}

bool is_worthwhile(int64_t length, int64_t signals) {
  return length <= kLongestSignal && signals >= 2 && has_small_factors(length);
}

bool can_transform(const Call& call) {
  const Array& x = call.inputs[0];
  const AroundAxis axis(x.shape, call.attributes.integer("axis"));
  return (x.dtype == DType::kFloat32 || x.dtype == DType::kComplex64) &&
         (is_folded(axis) || is_worthwhile(axis.length, axis.inner == 1 ? axis.outer : axis.inner));
}

template <bool kIsInverse>
bool can_transform_real(const Call& call) {
  const Array& signal = kIsInverse ? call.outputs[0] : call.inputs[0];
  const int64_t length = signal.shape.back();
  return signal.dtype == DType::kFloat32 && is_worthwhile(length / 2, signal.numel() / length);
}

const Registration kRegistrations[] = {
    {"fourier", {fourier, can_transform}},
    {"rfft", {rfft, can_transform_real<false>}},
    {"irfft", {irfft, can_transform_real<true>}},
};

}  // namespace
}  // namespace sampan
