// Group and instance normalisation, with the channels on the second axis.
#include "cpu/norm/moments.h"
#include "runtime/allocator.h"

namespace sampan {
namespace {

// The array as rows, one for each group of each sample, of `members` planes.
struct Grouping {
  Grouping(const Array& x, const Array& moments)
      : rows(moments.shape[1]),
        channels(x.shape[1]),
        plane(x.shape.product(2, x.rank())),
        members(x.shape[0] * channels / rows) {}

  // Calls `body(plane, channel)`. A plane's index counts through all the samples.
  template <class Row>
  void for_each_plane(const Row& row, const auto& body) const {
    const int64_t first = row.index * members, channel = first % channels;
    for (int64_t i = 0; i < members; ++i) body(Row::row(first + i, plane), channel + i);
  }

  int64_t rows, channels, plane, members;
};

void group_norm(const Call& call) {
  const Array input = contiguous(call.inputs[0]);
  const Grouping groups(input, call.outputs[1]);
  const Array weights = or_filled(call.inputs[1], groups.channels, 1);
  const Array biases = or_filled(call.inputs[2], groups.channels, 0);
  const float *weight = weights.data(), *bias = biases.data(), epsilon = epsilon_of(call);
  float* statistics = call.outputs[1].data();
  visit_storage(input.dtype, [&]<class T> {
    const T* x = input.data<T>();
    T* y = call.outputs[0].data<T>();
    for_each_row<T>(groups.rows, groups.members * groups.plane, [=](const RunsOf<T>& row) {
      const Moments moments = measure(row, x);
      moments.write(row, statistics, groups.rows);
      const Affine standardize = Affine::standardizing(moments, epsilon);
      groups.for_each_plane(row, [&](const RunsOf<T>& plane, int64_t channel) {
        const Affine normalize = standardize.then(splat(weight[channel]), splat(bias[channel]));
        plane.fill(y, [&](int64_t i, auto lanes) { return normalize(x + i, lanes); });
      });
    });
  });
}

void group_norm_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), input = contiguous(call.inputs[1]);
  const Array moments = contiguous(call.inputs[3]);
  const Grouping groups(input, moments);
  const Array weights = or_filled(call.inputs[2], groups.channels, 1);
  const float *weight = weights.data(), *statistics = moments.data(), epsilon = epsilon_of(call);

  // Each plane's share of the parameters' gradients.
  const int64_t planes = groups.rows * groups.members;
  const Scratch<> shares(2 * planes);
  float *weight_shares = shares.data(), *bias_shares = weight_shares + planes;
  visit_storage(input.dtype, [&]<class T> {
    const T *dy = gradient.data<T>(), *x = input.data<T>();
    T* dx = call.outputs[0].data<T>();
    for_each_row<T>(groups.rows, groups.members * groups.plane, [=](const RunsOf<T>& row) {
      const Affine standardize =
          Affine::standardizing(Moments::read(row, statistics, groups.rows), epsilon);
      Vec mean{}, slope{};
      groups.for_each_plane(row, [&](const RunsOf<T>& plane, int64_t channel) {
        const auto [total, along] = light_sums(plane, [&](int64_t i, auto lanes) {
          const Vec g = load_wide(dy + i, lanes);
          return std::array{g, g * standardize(x + i, lanes)};
        });
        plane.write(weight_shares, along);
        plane.write(bias_shares, total);
        mean += total * weight[channel], slope += along * weight[channel];
      });
      const Affine trend = standardize.then(slope / row.size(), mean / row.size());
      groups.for_each_plane(row, [&](const RunsOf<T>& plane, int64_t channel) {
        const Vec factor = splat(weight[channel]);
        plane.fill(dx, [&](int64_t i, auto lanes) {
          const Vec g = load_wide(dy + i, lanes) * factor;
          return (g - trend(x + i, lanes)) * standardize.scale;
        });
      });
    });
  });
  float *dweight = call.outputs[1].data(), *dbias = call.outputs[2].data();
  for_each_column(1, input.shape[0], groups.channels, [=](const Columns& columns) {
    const auto totals = sums<2>(columns, [&](int64_t i, int64_t lanes) {
      return std::array{load(weight_shares + i, lanes), load(bias_shares + i, lanes)};
    });
    columns.write(dweight, totals[0]);
    columns.write(dbias, totals[1]);
  });
}

// Smaller planes would leave most lanes idle. The bodies' layer norm runs along whole groups.
template <StoredOperands kStored = StoredOperands{}>
bool has_wide_planes(const Call& call) {
  const Array& x = call.inputs[0];
  return float32_or_half<kStored>(call) && x.shape.product(2, x.rank()) >= 8;
}

const Registration kRegistrations[] = {
    {"group_norm", over_first<group_norm>(has_wide_planes<>)},
    {"group_norm_grad",
     over_first<group_norm_grad, kGradientOperands>(has_wide_planes<kGradientOperands>)},
};

}  // namespace
}  // namespace sampan
