// Resizes one axis at a time, as a product with a sparse matrix of taps. The gradient is the
// product with its transpose. The op's portable body defines the taps.
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/half/registers.h"

namespace sampan {
namespace {

template <class Real>
Real cubic_weight(Real distance) {
  constexpr Real kSlope = -0.75;
  if (distance <= 1) return ((kSlope + 2) * distance - (kSlope + 3)) * distance * distance + 1;
  return kSlope * (((distance - 5) * distance + 8) * distance - 4);
}

// Keeps a product from being fused with the sum after it, which could pick another neighbour.
template <class Real>
Real rounded(Real value) {
  const volatile Real stored = value;
  return stored;
}

// Output `i` is the weighted sum of the inputs that the taps [starts[i], starts[i + 1]) name.
struct Taps {
  struct Tap {
    int64_t place;
    double weight;
  };

  int64_t count() const { return std::ssize(starts) - 1; }

  Taps transposed(int64_t inputs) const {
    Taps result{std::vector<int64_t>(inputs + 1), taps};
    for (const Tap& tap : taps) ++result.starts[tap.place];
    std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
    for (int64_t i = count() - 1; i >= 0; --i) {
      for (int64_t t = starts[i + 1] - 1; t >= starts[i]; --t) {
        result.taps[--result.starts[taps[t].place]] = {i, taps[t].weight};
      }
    }
    return result;
  }

  std::vector<int64_t> starts = {0};
  std::vector<Tap> taps;
};

template <class Real = float>
Taps interpolation_taps(const Dims& from, const Dims& to, int axis, const Attributes& attributes) {
  const std::string_view mode = attributes.text("mode"), alignment = attributes.text("alignment");
  const std::span<const double> scales = attributes.reals("scales");
  const int64_t size = from[axis], count = to[axis];
  Real ratio = Real(size) / Real(count);
  if (!scales.empty() && from != to) ratio = 1 / Real(scales[axis - 2]);
  if (alignment == "corners") ratio = count > 1 ? Real(size - 1) / Real(count - 1) : 0;
  if (count == 1 && from.size() == 4) ratio = 0;

  const int width = mode == "nearest" ? 1 : mode == "linear" ? 2 : 4;
  const Real shift = alignment == "centers" ? Real(0.5) : 0;
  const bool rounds = width == 1 && alignment != "origin";
  Taps result;
  for (int64_t i = 0; i < count; ++i) {
    const Real place = rounded((Real(i) + shift) * ratio) - shift + (rounds ? Real(0.5) : 0);
    const Real below = std::floor(place);
    for (int tap = 0; tap < width; ++tap) {
      const int offset = tap - (width == 4);
      const Real distance = std::abs(place - below - Real(offset));
      const Real weight = width == 1 ? 1 : width == 4 ? cubic_weight(distance) : 1 - distance;
      result.taps.push_back({std::clamp<int64_t>(int64_t(below) + offset, 0, size - 1), weight});
    }
    result.starts.push_back(std::ssize(result.taps));
  }
  return result;
}

template <int kCount, bool kAccumulates, class T>
void blend(const Taps::Tap* taps, const T* x, int64_t stride, int64_t length, float* out) {
  const T* rows[kCount];
  Vec weights[kCount];
  for (int i = 0; i < kCount; ++i) {
    rows[i] = x + taps[i].place * stride, weights[i] = splat(static_cast<float>(taps[i].weight));
  }
  for_each_vector(length, [&](int64_t at, auto lanes) {
    Vec total = load_wide(rows[0] + at, lanes) * weights[0];
    for (int i = 1; i < kCount; ++i) total += load_wide(rows[i] + at, lanes) * weights[i];
    store(out + at, kAccumulates ? load(out + at, lanes) + total : total, lanes);
  });
}

// Writes output `i` of `length` columns, whose rows are `stride` apart in `x`.
template <class T>
void blend_rows(const Taps& taps, int64_t i, const T* x, int64_t stride, int64_t length,
                float* out) {
  const Taps::Tap *tap = taps.taps.data() + taps.starts[i],
                  *end = taps.taps.data() + taps.starts[i + 1];
  if (tap == end) return void(std::fill_n(out, length, 0.0f));
  constexpr std::array kFirst{blend<4, false, T>, blend<1, false, T>, blend<2, false, T>,
                              blend<3, false, T>};
  const int64_t first = (end - tap) % 4;
  kFirst[first](tap, x, stride, length, out);
  for (tap += first ? first : 4; tap < end; tap += 4) blend<4, true>(tap, x, stride, length, out);
}

// Where a thread computes up to `most` adjacent results at a time: in place, or else in a buffer.
class Results {
 public:
  Results(const Array& out, int64_t most) : out_(out) {
    if (is_half(out.dtype)) buffer_.emplace(most);
  }

  float* at(int64_t offset) const { return buffer_ ? buffer_->data() : out_.data() + offset; }
  void finish(int64_t offset, int64_t count) const {
    if (!buffer_) return;
    find_conversion(DType::kFloat32, out_.dtype)(at(offset), out_.data<uint16_t>() + offset, count);
  }

 private:
  const Array& out_;
  std::optional<Scratch<>> buffer_;
};

void resample_float64(const Array& input, int axis, const Taps& taps, const Array& out) {
  const AroundAxis around(input.shape, axis);
  const int64_t inner = around.inner, count = taps.count();
  const int64_t grain = kMemoryGrain / (std::max(std::ssize(taps.taps), count) * inner);
  parallel_for(around.outer, grain, [&](int64_t matrix, int64_t end) {
    double* target = out.data<double>() + matrix * count * inner;
    for (; matrix < end; ++matrix) {
      const double* const x = input.data<double>() + matrix * around.length * inner;
      for (int64_t i = 0; i < count; ++i, target += inner) {
        const std::span own(taps.taps.data() + taps.starts[i], taps.starts[i + 1] - taps.starts[i]);
        if (inner == 1) {
          double total = 0;
          for (const auto [place, weight] : own) total += x[place] * weight;
          *target = total;
          continue;
        }
        for_each_vector_of<double>(inner, [&](int64_t at, auto lanes) {
          DoubleVec total{};
          for (const auto [place, weight] : own)
            total += load(x + place * inner + at, lanes) * weight;
          store(target + at, total, lanes);
        });
      }
    }
  });
}

void resample_axis(const Array& input, int axis, const Taps& taps, const Array& out) {
  if (input.dtype == DType::kFloat64) return resample_float64(input, axis, taps, out);
  const AroundAxis around(input.shape, axis);
  const int64_t outer = around.outer, size = around.length, inner = around.inner;
  const int64_t count = taps.count(), work = std::max(std::ssize(taps.taps), count);
  if (inner > 1) {
    // Rows are narrowed while the first-level cache holds them.
    const int64_t batch = ceil_div(1024, inner), grain = kMemoryGrain * count / (work * inner);
    return parallel_for(outer * count, grain, [&](int64_t begin, int64_t end) {
      const Results results(out, batch * inner);
      visit_storage(input.dtype, [&]<class T> {
        for (int64_t row = begin, matrix = row / count, i = row % count; row < end; row += batch) {
          const int64_t length = std::min(batch, end - row) * inner;
          float* const target = results.at(row * inner);
          for (int64_t at = 0; at < length; at += inner) {
            blend_rows(taps, i, input.data<T>() + matrix * size * inner, inner, inner, target + at);
            if (++i == count) i = 0, ++matrix;
          }
          results.finish(row * inner, length);
        }
      });
    });
  }
  // Along the last axis, a band of rows is transposed so that each tap is a few whole vectors.
  const int64_t band = std::min<int64_t>(outer, size + count > 1024 ? 16 : 32);
  const int64_t grain = kMemoryGrain / (band * work);
  const Conversion widen =
      is_half(input.dtype) ? find_conversion(input.dtype, DType::kFloat32) : nullptr;
  parallel_for(ceil_div(outer, band), grain, [&](int64_t begin, int64_t end) {
    const Scratch from(size * band), to((widen ? std::max(size, count) : count) * band);
    const Results results(out, count * band);
    for (int64_t row = begin * band; row < std::min(end * band, outer); row += band) {
      const int64_t rows = std::min(band, outer - row);
      if (widen) widen(input.data<uint16_t>() + row * size, to.data(), rows * size);
      transpose(widen ? to.data() : input.data() + row * size, size, from.data(), band, size, rows);
      for (int64_t i = 0; i < count; ++i) {
        blend_rows(taps, i, from.data(), band, rows, to.data() + i * band);
      }
      transpose(to.data(), band, results.at(row * count), count, rows, count);
      results.finish(row * count, rows * count);
    }
  });
}

template <bool kIsGradient>
void resample(const Call& call) {
  Array x = contiguous(call.inputs[0]);
  const Array& out = call.outputs[0];
  const Dims from = kIsGradient ? out.shape : x.shape, to = kIsGradient ? x.shape : out.shape;
  // The last axis costs the most, so its turn comes when the tensor is smallest.
  const int last = x.rank() - 1;
  const bool grows = out.shape.product(2, last) > x.shape.product(2, last);
  // Which neighbour is the nearest hangs on the rounding, so that is always single precision.
  const bool is_precise = x.dtype == DType::kFloat64 && call.attributes.text("mode") != "nearest";
  const auto taps_along = is_precise ? interpolation_taps<double> : interpolation_taps<float>;
  for (int step = 2; step <= last; ++step) {
    const int axis = grows ? last + 2 - step : step;
    const Taps taps = taps_along(from, to, axis, call.attributes);
    Dims shape = x.shape;
    shape[axis] = out.shape[axis];
    Array next = step == last ? out : Array::empty(shape, compute_dtype(out.dtype));
    resample_axis(x, axis, kIsGradient ? taps.transposed(from[axis]) : taps, next);
    x = std::move(next);
  }
}

// With the channels last, an output is a blend of whole pixels, so both axes go at once.
void interpolate_last(const Call& call) {
  const Array x = contiguous(call.inputs[0]), &y = call.outputs[0];
  const int64_t channels = x.shape[3], height = y.shape[1], width = y.shape[2];
  const Dims from{x.shape[0], channels, x.shape[1], x.shape[2]};
  const Dims to{x.shape[0], channels, height, width};
  const Taps down = interpolation_taps(from, to, 2, call.attributes);
  const Taps across = interpolation_taps(from, to, 3, call.attributes);
  const int64_t count = down.starts[1];  // Every output has as many taps.
  const int64_t grain = kMemoryGrain / (width * channels * count);
  parallel_for(x.shape[0] * height, grain, [&](int64_t begin, int64_t end) {
    Taps pixel{{0, count * count}, std::vector<Taps::Tap>(count * count)};
    for (int64_t row = begin; row < end; ++row) {
      const float* image = x.data() + row / height * x.shape.product(1, 4);
      const Taps::Tap* rows = &down.taps[row % height * count];
      for (int64_t column = 0; column < width; ++column) {
        const Taps::Tap* columns = &across.taps[column * count];
        for (int64_t i = 0; i < count; ++i) {
          for (int64_t j = 0; j < count; ++j) {
            pixel.taps[i * count + j] = {rows[i].place * from[3] + columns[j].place,
                                         rows[i].weight * columns[j].weight};
          }
        }
        blend_rows(pixel, 0, image, channels, channels,
                   y.data() + (row * width + column) * channels);
      }
    }
  });
}

// The gradient's second input gives only its shape.
bool accepts_gradient(const Call& call) {
  return Floats::first_input(call) && Floats::contains(call.outputs[0].dtype);
}

const Registration kRegistrations[] = {
    {"interpolate", {resample<false>, Floats::all_operands}},
    {"interpolate_last", {interpolate_last, all_float32}},
    {"interpolate_grad", {resample<true>, accepts_gradient}},
};

}  // namespace
}  // namespace sampan
