// The error, gamma and Bessel functions. The last two are computed in float64.
#include <cmath>
#include <numbers>

#include "cpu/elementwise/map.h"
#include "cpu/simd/trigonometry.h"

namespace sampan {
namespace {

using detail::paired_polynomial, detail::polynomial, sampan::erf, std::numbers::pi;

DoubleVec erf(DoubleVec x) {
  return by_lane([](double value) { return std::erf(value); }, x);
}

constexpr auto erf_slope = []<class V>(V x) {
  return exp<V>(-x * x) * (2 * std::numbers::inv_sqrtpi_v<ElementOf<V>>);
};

// Giles' (2010) change of variable, after which erfinv(x) / x is nearly a polynomial. The fits'
// errors are 1.3e-8 and 1.9e-7.
constexpr auto erfinv = [](Vec x) {
  const Vec w = -log((1 - x) * (1 + x)), u = w - 2.5f, v = sqrt(abs(w)) - 3;
  const Vec center = paired_polynomial(
      u, u * u, 1.50140936f, 0.246640279f, -0.00417739288f, -0.00125272639f, 0.000218349386f,
      -4.97241969e-06f, -3.46398527e-06f, 4.68131348e-07f, 2.33359672e-08f, -8.93192597e-09f);
  const Vec tail = paired_polynomial(v, v * v, 2.83297697f, 1.00167466f, 0.00943685145f,
                                     -0.00763017325f, 0.00575394959f, -0.0036477574f,
                                     0.00131370653f, 7.67749884e-05f, -0.000171212394f);
  return x * (w < 5 ? center : w == kInfinity ? w : tail);
};

// From here on, seven terms of the series in Bernoulli's numbers are exact to double precision.
constexpr int kLarge = 12;

// The product of x + k for the k below kLarge, and its first two derivatives. Where `x` is large
// already, the product is empty.
struct Shifted {
  [[gnu::always_inline]] explicit Shifted(DoubleVec x) {
    const LongVec is_small = x < kLarge;
    z = is_small ? x + kLarge : x;
    DoubleVec p = x, first = splat<DoubleVec>(1), second{};
#pragma GCC unroll 12
    for (int k = 1; k < kLarge; ++k) {
      const DoubleVec factor = x + static_cast<double>(k);
      second = second * factor + 2 * first;
      first = first * factor + p;
      p *= factor;
    }
    product = is_small ? p : splat<DoubleVec>(1);
    slope = is_small ? first : DoubleVec{};
    curvature = is_small ? second : DoubleVec{};
  }

  DoubleVec z, product, slope, curvature;
};

// Of pi * x, up to a common sign.
SinCos<DoubleVec> sin_cos_pi(DoubleVec x) {
  const DoubleVec rest = x - round(x), shifted = 2 * rest + kRounder<DoubleVec>;
  const DoubleVec r = pi * (rest - 0.5 * (shifted - kRounder<DoubleVec>));
  return sin_cos(r, std::bit_cast<LongVec>(shifted) & 3);
}

[[gnu::noinline]] DoubleVec lgamma(DoubleVec x) {
  const LongVec is_reflected = x < 0;
  const DoubleVec right = is_reflected ? 1 - x : x;
  const Shifted shifted(right);
  const DoubleVec z = shifted.z, w = 1 / z;
  const DoubleVec tail = w * polynomial(w * w, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680,
                                        1.0 / 1188, -691.0 / 360360, 1.0 / 156);
  constexpr double kLogRootTwoPi = 0.9189385332046728;
  DoubleVec value = (z - 0.5) * log(z) - z + kLogRootTwoPi + tail - log(abs(shifted.product));
  value = (right == 1) | (right == 2) ? DoubleVec{} : value;
  if (any(is_reflected)) value = is_reflected ? -log(abs(sin_cos_pi(x).sin) / pi) - value : value;
  return abs(x) == kInfinity ? abs(x) : value;
}

// The first or the second derivative of lgamma.
[[gnu::noinline]] DoubleVec polygamma(DoubleVec x, bool is_second) {
  const LongVec is_reflected = x < 0;
  const Shifted shifted(is_reflected ? 1 - x : abs(x));
  const DoubleVec w = 1 / shifted.z, square = w * w, steps = shifted.slope / shifted.product;
  DoubleVec value;
  if (is_second) {
    const DoubleVec tail = polynomial(square, 1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66,
                                      -691.0 / 2730, 7.0 / 6);
    value = w + square * (0.5 + w * tail) +
            (steps * shifted.slope - shifted.curvature) / shifted.product;
  } else {
    const DoubleVec tail = polynomial(square, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240,
                                      1.0 / 132, -691.0 / 32760, 1.0 / 12);
    value = log(shifted.z) - 0.5 * w - square * tail - steps;
  }
  if (!any(is_reflected)) return value;
  const auto [sine, cosine] = sin_cos_pi(x);
  const DoubleVec reflected =
      is_second ? pi * pi / (sine * sine) - value : value - pi * cosine / sine;
  const DoubleVec pole = splat<DoubleVec>(is_second ? kInfinity : kNan);
  return is_reflected ? x == round(x) ? pole : reflected : value;
}

bool has_low_order(const Call& call) {
  return Floats::all_operands(call) && call.attributes.integer("n") < 2;
}

void polygamma_kernel(const Call& call) {
  const auto wide = [n = call.attributes.flag("n")](DoubleVec x) { return polygamma(x, n); };
  map<1, Floats, kComputeGrain>(call, [=](auto x) { return in_float64(wide, x); });
}

// The smaller tail of the gamma distribution, by a series below `a + 1` and by a continued fraction
// (Lentz's method) above. A lane stops when it has converged, whatever its neighbors do.
[[gnu::noinline]] DoubleVec incomplete_gamma(DoubleVec a, DoubleVec y, bool lower, double error) {
  if (any((a < 0) | (y < 0) | ((a > 1e8) & (abs(y - a) < 0.01 * a)))) throw BadData{};
  // Both need a number of terms that grows as the root of `a`.
  constexpr double kMostTerms = 100'000;
  const LongVec is_lower = y < a + 1;
  const DoubleVec one = splat<DoubleVec>(1);
  DoubleVec series = one, term = one;
  LongVec goes_on = is_lower;
  for (double k = 1; k < kMostTerms && any(goes_on); ++k) {
    term *= y / (a + k);
    series = goes_on ? series + term : series;
    goes_on &= term > error * series;
  }
  DoubleVec b = y + 1 - a, c = splat<DoubleVec>(kInfinity), d = 1 / b, fraction = d;
  goes_on = ~is_lower & (y < kInfinity);
  for (double k = 1; k < kMostTerms && any(goes_on); ++k) {
    const DoubleVec numerator = k * (a - k);
    b += 2, c = b + numerator / c, d = 1 / (b + numerator * d);
    fraction = goes_on ? fraction * (c * d) : fraction;
    goes_on &= abs(c * d - 1) > 4 * error;
  }
  const DoubleVec weight = y == kInfinity ? DoubleVec{} : exp(a * log(y) - y - lgamma(a));
  const DoubleVec tail = weight * (is_lower ? series / a : fraction);
  return a == 0 ? splat<DoubleVec>(lower) : (lower ? is_lower : ~is_lower) ? tail : 1 - tail;
}

void incomplete_gamma_kernel(const Call& call) {
  const bool lower = call.attributes.flag("lower");
  const double error = call.outputs[0].dtype == DType::kFloat64 ? 1e-16 : 1e-11;
  const auto wide = [=](DoubleVec a, DoubleVec y) { return incomplete_gamma(a, y, lower, error); };
  map<2, Floats, kComputeGrain / 4>(call, [=](auto a, auto y) { return in_float64(wide, a, y); });
}

// The modified Bessel function of the first kind: a power series, and far out an asymptotic one.
class Bessel {
 public:
  explicit Bessel(const Call& call)
      : order_(call.attributes.integer("order")), is_scaled_(call.attributes.flag("scaled")) {
    const bool is_double = call.outputs[0].dtype == DType::kFloat64;
    far_ = is_double ? 25 : 12, terms_ = is_double ? kTerms : kTerms / 2;
    series_[0] = 1 / std::tgamma(order_ + 1), tail_[0] = 1 / std::sqrt(2 * pi);
    for (int k = 1; k < kTerms; ++k) {
      series_[k] = series_[k - 1] / (4 * k * (k + order_));
      tail_[k] = tail_[k - 1] * ((2 * k - 1) * (2 * k - 1) - 4 * order_ * order_) / (8 * k);
    }
  }

  [[gnu::noinline]] DoubleVec operator()(DoubleVec x) const {
    const DoubleVec size = abs(x);
    DoubleVec value = evaluate(series_, terms_, size * size);
    for (int64_t k = 0; k < order_; ++k) value *= 0.5 * size;
    if (is_scaled_) value *= exp(-size);
    if (any(size >= far_)) {
      DoubleVec far = evaluate(tail_, terms_ / 2, 1 / size) / sqrt(size);
      if (!is_scaled_) far = size == kInfinity ? size : far * exp(size);
      value = size >= far_ ? far : value;
    }
    return order_ % 2 ? with_sign_of(x, value) : value;
  }

 private:
  static constexpr int kTerms = 48;

  static DoubleVec evaluate(const double* coefficients, int count, DoubleVec x) {
    DoubleVec total{};
    for (int k = count - 2; k >= 0; k -= 2) {
      total = total * (x * x) + (coefficients[k] + x * coefficients[k + 1]);
    }
    return total;
  }

  int64_t order_;
  bool is_scaled_;
  int terms_;
  double far_, series_[kTerms], tail_[kTerms];
};

void bessel(const Call& call) {
  const Bessel wide(call);
  map<1, Floats, kComputeGrain>(call, [&](auto x) { return in_float64(wide, x); });
}

bool has_small_order(const Call& call) {
  return Floats::all_operands(call) && call.attributes.integer("order") <= 3;
}

const Registration kRegistrations[] = {
    {"erf", transcendental<1>([](auto x) { return erf(x); })},
    {"erf_grad", transcendental<2>(scaled(erf_slope))},
    {"erfinv", transcendental<1, Float32>(erfinv)},
    {"lgamma", transcendental<1>([](auto x) { return in_float64(lgamma, x); })},
    {"polygamma", in_place(polygamma_kernel, has_low_order)},
    {"incomplete_gamma", {incomplete_gamma_kernel, Floats::all_operands}},
    {"bessel", in_place(bessel, has_small_order)},
};

}  // namespace
}  // namespace sampan
