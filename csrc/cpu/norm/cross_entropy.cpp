// The cross-entropy of hard labels.
#include <vector>

#include "cpu/axis.h"
#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "cpu/ids.h"
#include "cpu/norm/log_sum_exp.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// The class of each row, checked.
struct Labels {
  static constexpr int64_t kIgnored = -1;

  Labels(const Array& label, int64_t count, int64_t ignore_index) : classes(label.numel()) {
    const Ids ids(label);
    for (int64_t row = 0; row < ids.size(); ++row) {
      const int64_t id = ids[row];
      if (id != ignore_index && (id < 0 || id >= count)) throw BadData{};
      classes[row] = id == ignore_index ? kIgnored : id;
      kept += id != ignore_index;
    }
  }

  // What the mean divides by.
  double divisor() const { return static_cast<double>(std::max<int64_t>(kept, 1)); }

  std::vector<int64_t> classes;
  int64_t kept = 0;
};

// Writes the first output, given the second. `logit(row, label)` reads the scores.
void write_losses(const Call& call, const Labels& labels, const auto& logit) {
  const int64_t rows = labels.classes.size();
  const float *peaks = call.outputs[1].data(), *rests = peaks + rows;
  const auto loss = [&](int64_t row) {
    const int64_t label = labels.classes[row];
    return label == Labels::kIgnored ? 0 : rests[row] - (logit(row, label) - peaks[row]);
  };
  float* result = call.outputs[0].data();
  if (call.attributes.flag("mean")) {
    double total = 0;
    for (int64_t row = 0; row < rows; ++row) total += loss(row);
    *result = static_cast<float>(total / labels.divisor());
  } else {
    for (int64_t row = 0; row < rows; ++row) result[row] = loss(row);
  }
}

void cross_entropy(const Call& call) {
  const Array logits = contiguous(call.inputs[0]);
  const int64_t rows = call.inputs[1].numel(), count = logits.shape.back();
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  float *peaks = call.outputs[1].data(), *rests = peaks + rows;
  visit_storage(logits.dtype, [&]<class T> {
    const T* x = logits.data<T>();
    for_each_row(rows, count, [=](const Runs& row) {
      const Vec peak = largest(row, x);
      row.write(peaks, peak);
      row.write(rests, log_total(row, x, peak));
    });
    write_losses(call, labels, [&](int64_t row, int64_t label) {
      return load_wide(x + row * count + label, 1)[0];
    });
  });
}

void cross_entropy_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), logits = contiguous(call.inputs[1]);
  const Array log_sum_exp = contiguous(call.inputs[3]);
  const int64_t rows = call.inputs[2].numel(), count = logits.shape.back();
  const Labels labels(call.inputs[2], count, call.attributes.integer("ignore_index"));
  const bool is_mean = call.attributes.flag("mean");
  const float *dy = gradient.data(), *peaks = log_sum_exp.data(), *rests = peaks + rows;
  visit_storage(logits.dtype, [&]<class T> {
    const T* x = logits.data<T>();
    T* dx = call.outputs[0].data<T>();
    for_each_row(rows, count, [=, &labels](const Runs& row) {
      const int64_t label = labels.classes[row.index];
      if (label == Labels::kIgnored) return void(std::fill_n(dx + row.first, count, T{}));
      const float share = is_mean ? static_cast<float>(*dy / labels.divisor()) : dy[row.index];
      const Vec peak = row.read(peaks), rest = row.read(rests);
      const auto probability = [&](int64_t i, auto lanes) {
        return exp_nonpositive(shifted(x + i, lanes, peak) - rest);
      };
      // This comes first, since the result may take the place of the logits.
      const Vec own = (probability(row.first + label, 1) - 1) * share;
      row.fill(dx, [&](int64_t i, auto lanes) { return probability(i, lanes) * share; });
      store_narrow(dx + row.first + label, own, 1);
    });
  });
}

// With the classes on a middle axis, a strip of this many positions is swept a class at a time.
constexpr int64_t kStrip = 512;

void cross_entropy_along(const Call& call) {
  const Array logits = contiguous(call.inputs[0]);
  const AroundAxis around(logits.shape, call.attributes.integer("axis"));
  const int64_t count = around.length, inner = around.inner, rows = around.outer * inner;
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  const Scratch<> picked(rows);
  around.for_each_strip(kStrip, [&](int64_t matrix, int64_t column, int64_t width) {
    const float* x = logits.data() + matrix * count * inner + column;
    const int64_t first = matrix * inner + column;
    Vec peaks[kStrip / kLanes], totals[kStrip / kLanes] = {}, parts[kStrip / kLanes] = {};
    std::ranges::fill(peaks, splat(-INFINITY));
    for (int64_t c = 0; c < count; ++c) {
      for_each_vector(width, [&, scores = x + c * inner](int64_t i, auto lanes) {
        peaks[i / kLanes] = max(load(scores + i, lanes), peaks[i / kLanes]);
      });
    }
    for (int64_t c = 0; c < count; ++c) {
      for_each_vector(width, [&, scores = x + c * inner](int64_t i, auto lanes) {
        __builtin_prefetch(scores + i + kStrip, 0, 2);
        parts[i / kLanes] += exp_nonpositive(load(scores + i, lanes) - peaks[i / kLanes]);
      });
      // Summing in blocks bounds the rounding error.
      if (c % 64 < 63) continue;
      for (int64_t i = 0; i < kStrip / kLanes; ++i) totals[i] += std::exchange(parts[i], Vec{});
    }
    float* const normalizers = call.outputs[1].data() + first;
    for_each_vector(width, [&](int64_t i, auto lanes) {
      store(normalizers + i, peaks[i / kLanes], lanes);
      store(normalizers + rows + i, log(totals[i / kLanes] + parts[i / kLanes]), lanes);
    });
    for (int64_t i = 0; i < width; ++i) {
      picked[first + i] = x[std::max<int64_t>(labels.classes[first + i], 0) * inner + i];
    }
  });
  write_losses(call, labels, [&](int64_t row, int64_t) { return picked[row]; });
}

void cross_entropy_along_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), logits = contiguous(call.inputs[1]);
  const Array log_sum_exp = contiguous(call.inputs[3]);
  const AroundAxis around(logits.shape, call.attributes.integer("axis"));
  const int64_t count = around.length, inner = around.inner, rows = around.outer * inner;
  const Labels labels(call.inputs[2], count, call.attributes.integer("ignore_index"));
  const bool is_mean = call.attributes.flag("mean");
  const float common = static_cast<float>(*gradient.data() / labels.divisor());
  around.for_each_strip(kStrip, [&](int64_t matrix, int64_t column, int64_t width) {
    const int64_t first = matrix * inner + column, start = matrix * count * inner + column;
    const float *peaks = log_sum_exp.data() + first, *rests = peaks + rows;
    float shares[kStrip];
    for (int64_t i = 0; i < width; ++i) {
      const bool is_ignored = labels.classes[first + i] == Labels::kIgnored;
      shares[i] = is_ignored ? 0 : is_mean ? common : gradient.data()[first + i];
    }
    for (int64_t c = 0; c < count; ++c) {
      const float* x = logits.data() + start + c * inner;
      float* dx = call.outputs[0].data() + start + c * inner;
      for_each_vector(width, [&](int64_t i, auto lanes) {
        __builtin_prefetch(x + i + inner);
        __builtin_prefetch(dx + i + inner, 1);
        const Vec excess = load(x + i, lanes) - load(peaks + i, lanes) - load(rests + i, lanes);
        store(dx + i, exp_nonpositive(excess) * load(shares + i, lanes), lanes);
      });
    }
    for (int64_t i = 0; i < width; ++i) {
      float* dx = call.outputs[0].data() + start + i;
      if (const int64_t label = labels.classes[first + i]; label != Labels::kIgnored) {
        dx[label * inner] -= shares[i];
      } else if (!std::isfinite(rests[i])) {
        for (int64_t c = 0; c < count; ++c) dx[c * inner] = 0;
      }
    }
  });
}

// The scores may be a view, such as of weights that are broadcast over the rows.
void pick_class(const Call& call) {
  const Array& scores = call.inputs[0];
  const int64_t rows = call.inputs[1].numel(), count = scores.shape.back();
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  const std::optional<Array> view = scores.reshaped({rows, count});
  const Array x = view ? *view : *clone(scores).reshaped({rows, count});
  visit_item_size(x.dtype, [&]<class T> {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t label = labels.classes[row];
      call.outputs[0].data<T>()[row] =
          label == Labels::kIgnored ? T{} : x.data<T>()[row * x.strides[0] + label * x.strides[1]];
    }
  });
}

void place_class(const Call& call) {
  const Array x = contiguous(call.inputs[0].broadcast_to(call.inputs[1].shape));
  const Array& out = call.outputs[0];
  const int64_t count = out.shape.back();
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  fill_zero(out);
  visit_item_size(x.dtype, [&]<class T> {
    for (int64_t row = 0; row < x.numel(); ++row) {
      const int64_t label = labels.classes[row];
      if (label != Labels::kIgnored) out.data<T>()[row * count + label] = x.data<T>()[row];
    }
  });
}

bool has_labels(const Call& call) { return Ids::accepts(call.inputs[1]); }

// Whether the input at `kLabel` holds ids, and the others are computed in float32.
template <size_t kLabel>
bool float32_with_labels(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Array& input = call.inputs[i];
    if (i == kLabel ? !Ids::accepts(input) : !Float32::contains(input.dtype)) return false;
  }
  return true;
}

// With fewer positions side by side, the bodies' transposition is quicker.
template <size_t kLabel>
bool fills_vectors(const Call& call) {
  const AroundAxis around(call.inputs[kLabel - 1].shape, call.attributes.integer("axis"));
  const auto is_narrow = [](const Array& input) { return is_half(input.dtype); };
  return float32_with_labels<kLabel>(call) && std::ranges::none_of(call.inputs, is_narrow) &&
         around.inner >= 4;
}

constexpr StoredOperands kLogits{0b1, 0}, kLogitsAndGradient{0b10, 0b1};

bool accepts_grad(const Call& call) {
  return float32_with_labels<2>(call) && kLogitsAndGradient.share_dtype(call);
}

bool only_logits(const Call&, size_t input, size_t) { return input == 1; }

const Registration kRegistrations[] = {
    {"pick_class", {pick_class, has_labels}},
    {"place_class", {place_class, has_labels}},
    {"cross_entropy", {widening_the_rest<cross_entropy, kLogits>, float32_with_labels<1>}},
    {"cross_entropy_along", {cross_entropy_along, fills_vectors<1>}},
    {"cross_entropy_along_grad", {cross_entropy_along_grad, fills_vectors<2>}},
    {"cross_entropy_grad",
     {widening_the_rest<cross_entropy_grad, kLogitsAndGradient>, accepts_grad, false, nullptr,
      only_logits}},
};

}  // namespace
}  // namespace sampan
