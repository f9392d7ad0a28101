// Layer normalisation.
#include "cpu/norm/moments.h"

namespace sampan {
namespace {

void layer_norm(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const int64_t rows = call.outputs[1].shape[1], width = input.numel() / rows;
  const Array weights = or_filled(call.inputs[1], width, 1);
  const Array biases = or_filled(call.inputs[2], width, 0);
  const float *x = input.data(), *weight = weights.data(), *bias = biases.data();
  float *y = call.outputs[0].data(), *statistics = call.outputs[1].data();
  for_each_row(rows, width, [=, epsilon = epsilon_of(call)](const Runs& row) {
    const Moments moments = measure(row, x);
    moments.write(row, statistics, rows);
    const Affine standardize = Affine::standardizing(moments, epsilon);
    for_each_vector(width, [&](int64_t i, auto lanes) {
      const Vec standard = standardize(x + row.first + i, lanes);
      store(y + row.first + i, standard * load(weight + i, lanes) + load(bias + i, lanes), lanes);
    });
  });
}

void layer_norm_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const Array moments = contiguous(call.inputs[3]);
  const int64_t rows = moments.shape[1], width = input.numel() / rows;
  const Array weights = or_filled(call.inputs[2], width, 1);
  const float *dy = gradient.data(), *x = input.data(), *weight = weights.data();
  const float *statistics = moments.data(), epsilon = epsilon_of(call);
  float* dx = call.outputs[0].data();

  // Each band of rows sums its own share of the parameters' gradients. Short bands keep those sums
  // accurate, and a bound on their number keeps the shares small.
  const int64_t bands = std::max(task_count(rows, ceil_div(kMemoryGrain / 2, width)),
                                 std::min<int64_t>(rows / 64, 256));
  const Scratch<> shares(2 * bands * width);
  float *weight_shares = shares.data(), *bias_shares = weight_shares + bands * width;
  const auto band_number = [](int64_t band) { return band; };
  for_each_group(bands, rows / bands * width, band_number, [=](int64_t band) {
    float *dweight = weight_shares + band * width, *dbias = bias_shares + band * width;
    std::fill_n(dweight, width, 0.0f);
    std::fill_n(dbias, width, 0.0f);
    for (int64_t r = rows * band / bands, end = rows * (band + 1) / bands; r < end; ++r) {
      const Runs row = Runs::row(r, width);
      const Affine standardize =
          Affine::standardizing(Moments::read(row, statistics, rows), epsilon);
      const auto [total, along] = sums<2>(row, [&](int64_t i, auto lanes) {
        const Vec g = load(dy + i, lanes) * load(weight + (i - row.first), lanes);
        return std::array{g, g * standardize(x + i, lanes)};
      });
      const Vec mean = total / row.size(), slope = along / row.size();
      for_each_vector(width, [&](int64_t i, auto lanes) {
        const Vec d = load(dy + row.first + i, lanes), y = standardize(x + row.first + i, lanes);
        const Vec g = d * load(weight + i, lanes);
        store(dx + row.first + i, (g - mean - y * slope) * standardize.scale, lanes);
        store(dweight + i, load(dweight + i, lanes) + d * y, lanes);
        store(dbias + i, load(dbias + i, lanes) + d, lanes);
      });
    }
  });
  float *dweight = call.outputs[1].data(), *dbias = call.outputs[2].data();
  for_each_column(1, bands, width, [=](const Columns& columns) {
    const auto totals = sums<2>(columns, [&](int64_t i, int64_t lanes) {
      return std::array{load(weight_shares + i, lanes), load(bias_shares + i, lanes)};
    });
    columns.write(dweight, totals[0]);
    columns.write(dbias, totals[1]);
  });
}

const Registration kRegistrations[] = {
    {"layer_norm", over_first(layer_norm)},
    {"layer_norm_grad", over_first(layer_norm_grad)},
};

}  // namespace
}  // namespace sampan
