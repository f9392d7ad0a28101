// Scaled dot-product attention and its gradient, in memory that is linear in the length.
//
// A thread takes a band of queries at a time, whose scores stay in its cache. The gradient computes
// them again, which costs less than reading them back.
#include <cmath>

#include "cpu/dropout_mask.h"
#include "cpu/gemm/gemm.h"
#include "cpu/simd/vector_math.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// One head of a tensor of shape [batch, length, heads, size].
Matrix head_of(const Array& x, int64_t batch, int64_t head) {
  return {x.data() + batch * x.strides[0] + head * x.strides[2], x.shape[1], x.shape[3],
          x.strides[1], x.strides[3]};
}

Product into_head(const Array& x, int64_t batch, int64_t head) {
  return {x.data() + batch * x.strides[0] + head * x.strides[2], x.strides[1]};
}

// exp(x) for x <= 0. Below exp(-64) it is 0, so that no product with it is subnormal and slow.
Vec weight_of(Vec x) {
  const auto [exponent, excess] = detail::split_exp(max(splat(-64), x));
  const Vec scale = detail::power_of_two(exponent);
  return x < -64.0f ? Vec{} : scale + scale * excess;
}

// Some consecutive queries of one head, and how many keys the last of them sees.
struct Band {
  int64_t batch, head, top, rows, keys;
};

// The inputs that both passes have, from the query on.
class Attention {
 public:
  Attention(std::span<const Array> inputs, const Attributes& attributes)
      : query(inputs[0]),
        key(inputs[1]),
        value(inputs[2]),
        scale(static_cast<float>(attributes.real("scale"))),
        is_causal_(attributes.flag("is_causal")) {
    if (inputs[3]) mask_ = inputs[3].broadcast_to({query.shape[0], heads, queries, keys});
    if (const double p = attributes.real("dropout_p"); inputs[4]) {
      dropout_.emplace(inputs[4], p);
      dropout_scale_ = p < 1 ? static_cast<float>(1 / (1 - p)) : 1;
    }
  }

  const Array &query, &key, &value;
  const float scale;
  const int64_t queries = query.shape[1], keys = key.shape[1];
  const int64_t heads = query.shape[2], group = heads / key.shape[2];
  // Rows are whole vectors, and one more cache line keeps them off each other's cache sets.
  const int64_t stride = round_up(keys, 16) + 16;
  const int64_t band_rows = std::min(queries, keys <= 512 ? int64_t{96} : int64_t{48});
  const int64_t work_per_head = queries * keys * (key.shape[3] + value.shape[3] + 16);

  void for_each_band(int64_t batch, int64_t head, int64_t first, int64_t step,
                     const auto& body) const {
    for (int64_t top = first * band_rows; top < queries; top += step * band_rows) {
      const int64_t rows = std::min(band_rows, queries - top);
      body(Band{batch, head, top, rows, is_causal_ ? std::min(keys, top + rows) : keys});
    }
  }

  Matrix rows_of(const Array& x, const Band& band) const {
    return head_of(x, band.batch, band.head).block(band.top, 0, band.rows, x.shape[3]);
  }

  // Writes a band's softmax, and if asked the logarithms of its denominators.
  void find_weights(const Band& band, const PackedOperand& keys_transposed, float* weights,
                    float* logsumexp = nullptr) const {
    keys_transposed.multiply(rows_of(query, band), band.keys, {weights, stride});
    for (int64_t i = 0; i < band.rows; ++i) {
      float* row = weights + i * stride;
      const int64_t seen = is_causal_ ? std::min(keys, band.top + i + 1) : keys;
      const float peak = finish_scores(band, i, row, seen);
      Vec sum{};
      for (int64_t j = 0; j < seen; j += kLanes) {
        const Vec weight = weight_of(load(row + j) - peak);
        store(row + j, weight);
        sum += weight;
      }
      const float total = sum_lanes(sum), share = 1 / total;
      int64_t j = 0;
      for (; j < seen; j += kLanes) store(row + j, load(row + j) * share);
      for (; j < band.keys; j += kLanes) store(row + j, Vec{});
      if (logsumexp) logsumexp[i] = peak + std::log(total);
    }
  }

  bool has_dropout() const { return dropout_.has_value(); }

  // What dropout multiplies a vector of weights by.
  Vec dropout_factor(const Band& band, int64_t row, int64_t column) const {
    const int64_t first = ((band.batch * heads + band.head) * queries + band.top + row) * keys;
    return dropout_->keeps(first + column) ? splat(dropout_scale_) : Vec{};
  }

 private:
  // Scales and masks a row, fills its last vector with minus infinity, and returns its maximum.
  float finish_scores(const Band& band, int64_t i, float* row, int64_t seen) const {
    Vec peak = splat(-kInfinity);
    const auto finish = [&, factor = scale](const auto& bias) {
      for_each_vector(seen, [&](int64_t j, auto lanes) {
        Vec score = load(row + j, lanes) * factor + bias(j, lanes);
        if (lanes < kLanes) score = lane_indices() < int32_t(lanes) ? score : splat(-kInfinity);
        store(row + j, score);
        peak = max(score, peak);
      });
    };
    if (!mask_) {
      finish([](int64_t, auto) { return Vec{}; });
    } else {
      const Dims& steps = mask_.strides;
      const float* mask =
          mask_.data() + band.batch * steps[0] + band.head * steps[1] + (band.top + i) * steps[2];
      finish([mask, step = steps[3]](int64_t j, auto lanes) {
        if (step == 1) return load(mask + j, lanes);
        Vec bias{};
        for (int lane = 0; lane < lanes; ++lane) bias[lane] = mask[(j + lane) * step];
        return bias;
      });
    }
    return reduce_lanes(peak, [](Vec a, Vec b) { return max(a, b); });
  }

  const bool is_causal_;
  Array mask_;
  std::optional<DropoutMask> dropout_;
  float dropout_scale_ = 1;
};

void attention(const Call& call) {
  const Attention a(call.inputs, call.attributes);
  const int64_t pairs = a.query.shape[0] * a.key.shape[2], work = a.work_per_head * a.group;
  // With few heads, threads share each. They take bands in turn, since causal ones differ in cost.
  const int64_t shares =
      std::min(ceil_div(a.queries, a.band_rows),
               pairs % thread_count() && pairs < 16 ? thread_count() : int64_t{1});
  parallel_for(pairs * shares, kProductGrain * shares / work, [&](int64_t begin, int64_t end) {
    const Scratch<> weights(a.band_rows * a.stride);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t batch = task / shares / a.key.shape[2], shared = task / shares % a.key.shape[2];
      const PackedOperand keys(head_of(a.key, batch, shared).transposed(), a.queries);
      const PackedOperand values(head_of(a.value, batch, shared), a.queries);
      for (int64_t head = shared * a.group; head < (shared + 1) * a.group; ++head) {
        float* logsumexp = call.outputs[1].data() + (batch * a.heads + head) * a.queries;
        a.for_each_band(batch, head, task % shares, shares, [&](const Band& band) {
          a.find_weights(band, keys, weights.data(), logsumexp + band.top);
          for (int64_t i = 0; a.has_dropout() && i < band.rows; ++i) {
            float* row = weights.data() + i * a.stride;
            for (int64_t j = 0; j < band.keys; j += kLanes) {
              store(row + j, load(row + j) * a.dropout_factor(band, i, j));
            }
          }
          values.multiply({weights.data(), band.rows, band.keys, a.stride}, a.value.shape[3],
                          into_head(call.outputs[0], batch, head).from(band.top, 0));
        });
      }
    }
  });
}

// Turns the gradient of a band's dropped weights into that of its products, and drops the weights.
void differentiate_softmax(const Attention& a, const Band& band, float* weights, float* gradients) {
  const bool drops = a.has_dropout();
  const float scale = a.scale;
  for (int64_t i = 0; i < band.rows; ++i) {
    float *p = weights + i * a.stride, *g = gradients + i * a.stride;
    Vec sum{};
    for_each_vector(band.keys, [&](int64_t j, auto lanes) {
      Vec gradient = load(g + j, lanes);
      if (drops) gradient *= a.dropout_factor(band, i, j);
      store(g + j, gradient);
      sum += gradient * load(p + j);
    });
    const float mean = sum_lanes(sum);
    for (int64_t j = 0; j < band.keys; j += kLanes) {
      store(g + j, load(p + j) * (load(g + j) - mean) * scale);
      if (drops) store(p + j, load(p + j) * a.dropout_factor(band, i, j));
    }
  }
}

void attention_grad(const Call& call) {
  const Attention a(call.inputs.subspan(1), call.attributes);
  const Array& dy = call.inputs[0];
  const int64_t shared_heads = a.key.shape[2], size = a.key.shape[3];
  const int64_t grain = kProductGrain / (2 * a.work_per_head * a.group);
  parallel_for(a.query.shape[0] * shared_heads, grain, [&](int64_t begin, int64_t end) {
    const Scratch<> weights(a.band_rows * a.stride), gradients(a.band_rows * a.stride);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t batch = task / shared_heads, shared = task % shared_heads;
      const Matrix key = head_of(a.key, batch, shared), value = head_of(a.value, batch, shared);
      const PackedOperand keys(key, a.queries), keys_transposed(key.transposed(), a.queries);
      const PackedOperand values_transposed(value.transposed(), a.queries);
      const Product dk = into_head(call.outputs[1], batch, shared);
      const Product dv = into_head(call.outputs[2], batch, shared);
      for (int64_t j = 0; j < a.keys; ++j) {
        std::fill_n(dk.from(j, 0).data, size, 0.0f);
        std::fill_n(dv.from(j, 0).data, value.columns, 0.0f);
      }
      for (int64_t head = shared * a.group; head < (shared + 1) * a.group; ++head) {
        a.for_each_band(batch, head, 0, 1, [&](const Band& band) {
          const Matrix p{weights.data(), band.rows, band.keys, a.stride};
          const Matrix ds{gradients.data(), band.rows, band.keys, a.stride};
          a.find_weights(band, keys_transposed, weights.data());
          values_transposed.multiply(a.rows_of(dy, band), band.keys, {gradients.data(), a.stride});
          differentiate_softmax(a, band, weights.data(), gradients.data());
          keys.multiply(ds, size, into_head(call.outputs[0], batch, head).from(band.top, 0));
          gemm_serial(ds.transposed(), a.rows_of(a.query, band), dk.accumulating());
          gemm_serial(p.transposed(), a.rows_of(dy, band), dv.accumulating());
        });
      }
    }
  });
}

// The inference has given the other floating-point inputs the same dtype.
bool is_float32(const Call& call) { return call.inputs[0].dtype == DType::kFloat32; }

const Registration kRegistrations[] = {
    {"attention", {attention, is_float32}},
    {"attention_grad", {attention_grad, is_float32}},
};

}  // namespace
}  // namespace sampan
