// Layer and RMS normalisation.
#include "cpu/norm/moments.h"

namespace sampan {
namespace {

template <class T>
Array parameter(const Array& given, int64_t width, float fill) {
  const Array values = or_filled(given, width, fill);
  return given ? to_step_order<T>(values, width) : values;
}

void layer_norm(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t rows = call.outputs[1].shape[1], width = input.numel() / rows;
  float* statistics = call.outputs[1].data();
  visit_storage(input.dtype, [&]<class T> {
    const Array weights = parameter<T>(call.inputs[1], width, 1);
    const Array biases = parameter<T>(call.inputs[2], width, 0);
    const float *weight = weights.data(), *bias = biases.data(), epsilon = epsilon_of(call);
    const T* x = input.data<T>();
    T* y = call.outputs[0].data<T>();
    for_each_row<T>(rows, width, [=](const RunsOf<T>& row) {
      const Moments moments = measure(row, x);
      moments.write(row, statistics, rows);
      const Affine standardize = Affine::standardizing(moments, epsilon);
      store_parts<Ties::kAway>(y + row.first, width, [&](int64_t i, auto lanes) {
        const Vec standard = standardize(x + row.first + i, lanes);
        return standard * load(weight + i, lanes) + load(bias + i, lanes);
      });
    });
  });
}

// Sums the columns of `bands` rows of shares, in which the gradients lie side by side.
void add_shares(const float* shares, int64_t bands, int64_t width, std::span<Array> gradients) {
  for (const Array& gradient : gradients) {
    for_each_column(1, bands, width, [=, totals = gradient.data()](Columns columns) {
      columns.stride = std::ssize(gradients) * width;
      columns.write(
          totals, sum(columns, [&](int64_t i, int64_t lanes) { return load(shares + i, lanes); }));
    });
    shares += width;
  }
}

// Calls `body(row, shares)`, which adds to a row of `shares` for each of the parameters' gradients.
// Each band of rows has its own. Short bands keep the sums accurate, and a bound on their number
// keeps the shares small.
template <class T>
void sum_over_rows(int64_t rows, int64_t width, std::span<Array> gradients, const auto& body) {
  const int64_t bands = std::max(task_count(rows, ceil_div(kMemoryGrain / 2, width)),
                                 std::min<int64_t>(rows / 64, 256));
  const int64_t stride = std::ssize(gradients) * width;
  const Scratch<> memory(bands * stride);
  float* shares = memory.data();
  const auto band_number = [](int64_t band) { return band; };
  for_each_group(bands, rows / bands * width, band_number, [=](int64_t band) {
    std::fill_n(shares + band * stride, stride, 0.0f);
    for (int64_t r = rows * band / bands, end = rows * (band + 1) / bands; r < end; ++r) {
      body(RunsOf<T>::row(r, width), shares + band * stride);
    }
  });
  add_shares(shares, bands, width, gradients);
  for (const Array& gradient : gradients) from_step_order<T>(gradient.data(), width);
}

void layer_norm_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const Array moments = contiguous(call.inputs[3]);
  const int64_t rows = moments.shape[1], width = input.numel() / rows;
  visit_storage(input.dtype, [&]<class T> {
    const Array weights = parameter<T>(call.inputs[2], width, 1);
    const float *weight = weights.data(), *statistics = moments.data(), epsilon = epsilon_of(call);
    const T *dy = gradient.data<T>(), *x = input.data<T>();
    T* dx = call.outputs[0].data<T>();
    sum_over_rows<T>(
        rows, width, call.outputs.subspan(1), [=](const RunsOf<T>& row, float* dweight) {
          float* const dbias = dweight + width;
          const Affine standardize =
              Affine::standardizing(Moments::read(row, statistics, rows), epsilon);
          const auto [total, along] = sums<2>(row, [&](int64_t i, auto lanes) {
            const Vec g = load_wide(dy + i, lanes) * load(weight + (i - row.first), lanes);
            return std::array{g, g * standardize(x + i, lanes)};
          });
          const Vec mean = total / row.size(), slope = along / row.size();
          store_parts<Ties::kAway>(dx + row.first, width, [&](int64_t i, auto lanes) {
            const Vec d = load_wide(dy + row.first + i, lanes),
                      y = standardize(x + row.first + i, lanes);
            const Vec g = d * load(weight + i, lanes);
            store(dweight + i, load(dweight + i, lanes) + d * y, lanes);
            store(dbias + i, load(dbias + i, lanes) + d, lanes);
            return (g - mean - y * slope) * standardize.scale;
          });
        });
  });
}

// One over a row's root mean square.
Vec inverse_rms(const auto& row, const auto* x, float epsilon) {
  return 1 / sqrt(splat(sum_squares(row, x)[0] / row.size() + epsilon));
}

void rms_norm(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t width = input.shape.back();
  visit_storage(input.dtype, [&]<class T> {
    const Array weights = parameter<T>(call.inputs[1], width, 1);
    const float *weight = weights.data(), epsilon = epsilon_of(call);
    const T* x = input.data<T>();
    T* y = call.outputs[0].data<T>();
    for_each_row<T>(input.numel() / width, width, [=](const RunsOf<T>& row) {
      const Vec scale = inverse_rms(row, x, epsilon);
      store_parts<Ties::kAway>(y + row.first, width, [&](int64_t i, auto lanes) {
        return load_wide(x + row.first + i, lanes) * scale * load(weight + i, lanes);
      });
    });
  });
}

void rms_norm_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const int64_t width = input.shape.back(), rows = input.numel() / width;
  visit_storage(input.dtype, [&]<class T> {
    const Array weights = parameter<T>(call.inputs[2], width, 1);
    const float *weight = weights.data(), epsilon = epsilon_of(call);
    const T *dy = gradient.data<T>(), *x = input.data<T>();
    T* dx = call.outputs[0].data<T>();
    sum_over_rows<T>(rows, width, call.outputs.subspan(1),
                     [=](const RunsOf<T>& row, float* dweight) {
                       const Vec scale = inverse_rms(row, x, epsilon);
                       const Vec along = sum(row, [&](int64_t i, auto lanes) {
                         return load_wide(dy + i, lanes) * load(weight + (i - row.first), lanes) *
                                (load_wide(x + i, lanes) * scale);
                       });
                       const Vec slope = along / row.size();
                       store_parts<Ties::kAway>(dx + row.first, width, [&](int64_t i, auto lanes) {
                         const Vec d = load_wide(dy + row.first + i, lanes),
                                   y = load_wide(x + row.first + i, lanes) * scale;
                         store(dweight + i, load(dweight + i, lanes) + d * y, lanes);
                         return (d * load(weight + i, lanes) - y * slope) * scale;
                       });
                     });
  });
}

const Registration kRegistrations[] = {
    {"layer_norm", over_first<layer_norm>()},
    {"layer_norm_grad", over_first<layer_norm_grad, kGradientOperands>()},
    {"rms_norm", over_first<rms_norm>()},
    {"rms_norm_grad", over_first<rms_norm_grad, kGradientOperands>()},
};

}  // namespace
}  // namespace sampan
