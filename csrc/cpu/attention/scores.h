// What attention and its gradient share.
//
// A thread takes a band of queries and a block of keys at a time, whose scores stay in its cache.
// So memory is linear in the length. The gradient computes the scores again, which costs less than
// reading them back.
#pragma once

#include <cmath>

#include "cpu/dropout_mask.h"
#include "cpu/gemm/gemm.h"
#include "cpu/norm/log_sum_exp.h"
#include "runtime/kernel.h"

namespace sampan::attention {

inline constexpr int64_t kMostBandRows = 96;
// A weight below the exponential of this is 0, so that no product with it is subnormal and slow.
inline constexpr float kLeastExponent = -64;

// One head of a tensor of shape [batch, length, heads, size].
inline Matrix head_of(const Array& x, int64_t batch, int64_t head) {
  return {x.data() + batch * x.strides[0] + head * x.strides[2], x.shape[1], x.shape[3],
          x.strides[1], x.strides[3]};
}

inline Product into_head(const Array& x, int64_t batch, int64_t head) {
  return {x.data() + batch * x.strides[0] + head * x.strides[2], x.strides[1]};
}

// Multiplies a block of a result in place, each row by `factor(row)`.
void scale_rows(const Product& c, int64_t rows, int64_t columns, const auto& factor) {
  for (int64_t i = 0; i < rows; ++i) {
    float* const row = c.from(i, 0).data;
    for_each_vector(columns, [row, by = factor(i)](int64_t j, auto lanes) {
      store(row + j, load(row + j, lanes) * by, lanes);
    });
  }
}

// Some consecutive queries of one head, and how many keys the last of them sees.
struct Band {
  int64_t batch, head, top, rows, keys;
};

inline Matrix rows_of(const Array& x, const Band& band) {
  return head_of(x, band.batch, band.head).block(band.top, 0, band.rows, x.shape[3]);
}

// The inputs that both passes have, from the query on.
class Operands {
 public:
  Operands(std::span<const Array> inputs, const Attributes& attributes)
      : query(inputs[0]),
        key(inputs[1]),
        value(inputs[2]),
        scale(static_cast<float>(attributes.real("scale"))),
        is_causal(attributes.flag("is_causal")) {
    if (inputs[3])
      mask = inputs[3].broadcast_to({query.shape[0], heads, queries, keys}).swapped(1, 2);
    if (const double p = attributes.real("dropout_p"); inputs[4]) {
      dropout_.emplace(inputs[4], p);
      dropout_scale_ = p < 1 ? static_cast<float>(1 / (1 - p)) : 1;
    }
  }

  const Array &query, &key, &value;
  Array mask;  // [batch, queries, heads, keys], or absent.
  const float scale;
  const bool is_causal;
  const int64_t queries = query.shape[1], keys = key.shape[1];
  const int64_t heads = query.shape[2], group = heads / key.shape[2];
  const int64_t work_per_head = queries * keys * (key.shape[3] + value.shape[3] + 16);

  Band band(int64_t batch, int64_t head, int64_t top, int64_t rows) const {
    return {batch, head, top, rows, is_causal ? std::min(keys, top + rows) : keys};
  }

  bool has_dropout() const { return dropout_.has_value(); }

  // What dropout multiplies a vector of weights by.
  Vec dropout_factor(const Band& band, int64_t row, int64_t column) const {
    const int64_t first = ((band.batch * heads + band.head) * queries + band.top + row) * keys;
    return dropout_->keeps(first + column) ? splat(dropout_scale_) : Vec{};
  }

 private:
  std::optional<DropoutMask> dropout_;
  float dropout_scale_ = 1;
};

// One thread's scores of a band, for one block of keys after another.
class Scores {
 public:
  Scores(const Operands& in, int64_t band_rows, int64_t block_keys)
      // Rows are whole vectors, and one more cache line keeps them off each other's cache sets.
      : stride(round_up(std::min(block_keys, in.keys), 16) + 16),
        in_(in),
        block_keys_(block_keys),
        queries_(band_rows * in.query.shape[3]),
        scores_(band_rows * stride) {}

  const int64_t stride;

  void start(const Band& band) {
    band_ = band;
    const int64_t size = in_.query.shape[3];
    copy_matrix(rows_of(in_.query, band), queries_.data(), size);
    scale_rows({queries_.data(), 0}, 1, band.rows * size, [&](int64_t) { return in_.scale; });
  }

  Matrix scaled_queries() const {
    return {queries_.data(), band_.rows, in_.query.shape[3], in_.query.shape[3]};
  }

  // Calls `body(left, scores, width)` for each block. Hidden keys score minus infinity, as does the
  // rest of each row's last vector.
  void for_each_block(const PackedOperand& keys_transposed, const auto& body) const {
    for (int64_t left = 0; left < band_.keys; left += block_keys_) {
      const int64_t width = std::min(block_keys_, band_.keys - left);
      keys_transposed.multiply(scaled_queries(), 0, left, width, with_mask(left, width));
      for (int64_t i = 0; i < band_.rows; ++i) {
        const int64_t seen = in_.is_causal ? std::max<int64_t>(band_.top + i + 1 - left, 0) : width;
        for (int64_t j = std::min(seen, width); j < round_up(width, kLanes); j += kLanes) {
          store(&scores_[i * stride + j], splat(-kInfinity));
        }
      }
      body(left, scores_.data(), width);
    }
  }

 private:
  Product with_mask(int64_t left, int64_t width) const {
    const Product c{scores_.data(), stride};
    if (!in_.mask) return c;
    const Matrix mask = rows_of(in_.mask, band_).block(0, left, band_.rows, width);
    if (mask.column_stride == 0 || mask.column_stride == 1) {
      return {c.data, stride, {mask.data, mask.row_stride, mask.column_stride}};
    }
    copy_matrix(mask, c.data, stride);
    return c.accumulating();
  }

  const Operands& in_;
  const int64_t block_keys_;
  const Scratch<> queries_, scores_;
  Band band_{};
};

// A band's softmax over the blocks so far (Milakov and Gimelshein, 2018).
class OnlineSoftmax {
 public:
  explicit OnlineSoftmax(int64_t rows) : rows_(rows) {
    // A finite start spares a block that is wholly hidden the difference of two infinities.
    std::fill_n(peaks_, round_up(rows, kLanes), std::numeric_limits<float>::lowest());
    std::fill_n(totals_, rows, Vec{});
  }

  // Turns a block of scores into weights, relative to each row's largest score so far.
  void absorb(float* scores, int64_t stride, int64_t width) {
    std::copy_n(peaks_, round_up(rows_, kLanes), decays_);
    for (int64_t i = 0; i < rows_; ++i) {
      Vec peak = splat(peaks_[i]);
#pragma GCC unroll 4
      for (int64_t j = 0; j < width; j += kLanes) peak = max(load(scores + i * stride + j), peak);
      peaks_[i] = reduce_lanes(peak, [](Vec a, Vec b) { return max(a, b); });
    }
    for (int64_t i = 0; i < rows_; i += kLanes) {
      store(decays_ + i, exp_nonpositive(load(decays_ + i) - load(peaks_ + i), kLeastExponent));
    }
    for (int64_t i = 0; i < rows_; ++i) {
      float* const row = scores + i * stride;
      const float peak = peaks_[i];
      Vec sum{};
      for (int64_t j = 0; j < width; j += kLanes) {
        const Vec weight = exp_nonpositive(load(row + j) - peak, kLeastExponent);
        store(row + j, weight);
        sum += weight;
      }
      totals_[i] = totals_[i] * decays_[i] + sum;
    }
  }

  float peak(int64_t i) const { return peaks_[i]; }
  float total(int64_t i) const { return sum_lanes(totals_[i]); }
  // The factor by which the last block shrank the weights before it.
  float decay(int64_t i) const { return decays_[i]; }

 private:
  const int64_t rows_;
  float peaks_[kMostBandRows], decays_[kMostBandRows];
  Vec totals_[kMostBandRows];
};

// The inference has given the other floating-point inputs the same dtype.
inline bool is_float32(const Call& call) { return call.inputs[0].dtype == DType::kFloat32; }

}  // namespace sampan::attention
