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
    for_each_row<T>(rows, count, [=](const RunsOf<T>& row) {
      const Vec peak = largest(row, x);
      row.write(peaks, peak);
      row.write(rests, log_total(row, x, peak));
    });
    write_losses(call, labels,
                 [&](int64_t row, int64_t label) { return load_one(x + row * count + label); });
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
    for_each_row<T>(rows, count, [=, &labels](const RunsOf<T>& row) {
      const int64_t label = labels.classes[row.index];
      if (label == Labels::kIgnored) return void(std::fill_n(dx + row.first, count, T{}));
      const float share = is_mean ? static_cast<float>(*dy / labels.divisor()) : dy[row.index];
      const Vec peak = row.read(peaks), rest = row.read(rests);
      const auto excess = [&](int64_t i, auto lanes) { return shifted(x + i, lanes, peak) - rest; };
      // This comes first, since the result may take the place of the logits.
      const Vec own = (exp_nonpositive(excess(row.first + label, 1)) - 1) * share;
      row.fill(dx, [&](int64_t i, auto lanes) {
        return exp_nonpositive_for<T>(excess(i, lanes)) * share;
      });
      store_narrow(dx + row.first + label, own, 1);
    });
  });
}

// With the classes on a middle axis, a strip of this many positions is swept a class at a time.
constexpr int64_t kStrip = 512;

// Each position's score for its label.
template <class T>
void pick_strip(const T* x, const int64_t* labels, int64_t inner, int64_t width, float* picked) {
  for (int64_t i = 0; i < width; ++i)
    picked[i] = load_one(x + std::max<int64_t>(labels[i], 0) * inner + i);
}

template <class T>
[[gnu::flatten]] void normalize_strip(const T* x, int64_t count, int64_t inner, int64_t width,
                                      float* peaks_out, float* rests_out) {
  alignas(Vec) float peaks[kStrip], totals[kStrip] = {}, parts[kStrip] = {};
  std::ranges::fill(peaks, -INFINITY);
  for (int64_t c = 0; c < count; ++c) {
    for_each_part<T>(width, [&, scores = x + c * inner](int64_t i, auto lanes) {
      const Vec peak = max(load_wide(scores + i, lanes), load(peaks + i, whole_vector(lanes)));
      store(peaks + i, peak, whole_vector(lanes));
    });
  }
  for (int64_t c = 0; c < count; ++c) {
    for_each_part<T>(width, [&, scores = x + c * inner](int64_t i, auto lanes) {
      __builtin_prefetch(scores + i + kStrip, 0, 2);
      const Vec excess = load_wide(scores + i, lanes) - load(peaks + i, whole_vector(lanes));
      store(parts + i, load(parts + i, whole_vector(lanes)) + exp_nonpositive_for<T>(excess),
            whole_vector(lanes));
    });
    // Summing in blocks bounds the rounding error.
    if (c % 64 < 63) continue;
    for (int64_t i = 0; i < kStrip; ++i) totals[i] += std::exchange(parts[i], 0);
  }
  for_each_vector(width, [&](int64_t i, auto lanes) {
    store(peaks_out + i, load(peaks + i), lanes);
    store(rests_out + i, log(load(totals + i) + load(parts + i)), lanes);
  });
  from_step_order<T>(peaks_out, width), from_step_order<T>(rests_out, width);
}

void cross_entropy_along(const Call& call) {
  const Array logits = contiguous(call.inputs[0]);
  const AroundAxis around(logits.shape, call.attributes.integer("axis"));
  const int64_t count = around.length, inner = around.inner, rows = around.outer * inner;
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  const Scratch<> picked(rows);
  around.for_each_strip(kStrip, [&](int64_t matrix, int64_t column, int64_t width) {
    visit_storage(logits.dtype, [&]<class T> {
      const T* x = logits.data<T>() + matrix * count * inner + column;
      const int64_t first = matrix * inner + column;
      float* const normalizers = call.outputs[1].data() + first;
      normalize_strip(x, count, inner, width, normalizers, normalizers + rows);
      pick_strip(x, &labels.classes[first], inner, width, &picked[first]);
    });
  });
  write_losses(call, labels, [&](int64_t row, int64_t) { return picked[row]; });
}

template <class T>
[[gnu::flatten]] void differentiate_strip(const T* x, T* dx, int64_t count, int64_t inner,
                                          int64_t width, const int64_t* labels, const float* peaks,
                                          const float* rests, const float* shares) {
  float ordered[3][kStrip];
  const float* own[] = {peaks, rests, shares};
  for (int k = 0; kSplitsSteps<T> && k < 3; ++k) {
    to_step_order<T>(std::exchange(own[k], ordered[k]), ordered[k], width);
  }
  for (int64_t c = 0; c < count; ++c) {
    store_parts<Ties::kAway>(dx + c * inner, width, [=, at = c * inner](int64_t i, auto lanes) {
      __builtin_prefetch(x + at + i + inner);
      __builtin_prefetch(dx + at + i + inner, 1);
      const Vec excess =
          load_wide(x + at + i, lanes) - load(own[0] + i, lanes) - load(own[1] + i, lanes);
      return exp_nonpositive_for<T>(excess) * load(own[2] + i, lanes);
    });
  }
  // A label's probability must lose its 1 before it is rounded.
  T labeled[kStrip];
  if constexpr (Half<T>) {
    float picked[kStrip];
    pick_strip(x, labels, inner, width, picked);
    store_each(labeled, width, [&](int64_t i, auto lanes) {
      const Vec excess = load(picked + i, lanes) - load(peaks + i, lanes) - load(rests + i, lanes);
      return (exp_nonpositive(excess) - 1) * load(shares + i, lanes);
    });
  }
  for (int64_t i = 0; i < width; ++i) {
    if (labels[i] != Labels::kIgnored) {
      T& slope = dx[labels[i] * inner + i];
      if constexpr (Half<T>) {
        slope = labeled[i];
      } else {
        slope -= shares[i];
      }
    } else if (!std::isfinite(rests[i])) {
      for (int64_t c = 0; c < count; ++c) dx[c * inner + i] = T{};
    }
  }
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
    const float* const peaks = log_sum_exp.data() + first;
    float shares[kStrip];
    for (int64_t i = 0; i < width; ++i) {
      const bool is_ignored = labels.classes[first + i] == Labels::kIgnored;
      shares[i] = is_ignored ? 0 : is_mean ? common : gradient.data()[first + i];
    }
    visit_storage(logits.dtype, [&]<class T> {
      differentiate_strip(logits.data<T>() + start, call.outputs[0].data<T>() + start, count, inner,
                          width, &labels.classes[first], peaks, peaks + rows, shares);
    });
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
  return float32_with_labels<kLabel>(call) && around.inner >= 4;
}

constexpr StoredOperands kLogits{0b1, 0}, kLogitsAndGradient{0b10, 0b1};

bool accepts_grad(const Call& call) {
  return float32_with_labels<2>(call) && kLogitsAndGradient.share_dtype(call);
}

bool accepts_grad_along(const Call& call) { return accepts_grad(call) && fills_vectors<2>(call); }

bool only_logits(const Call&, size_t input, size_t) { return input == 1; }

const Registration kRegistrations[] = {
    {"pick_class", {pick_class, has_labels}},
    {"place_class", {place_class, has_labels}},
    {"cross_entropy", {widening_the_rest<cross_entropy, kLogits>, float32_with_labels<1>}},
    {"cross_entropy_along", {widening_the_rest<cross_entropy_along, kLogits>, fills_vectors<1>}},
    {"cross_entropy_along_grad",
     {widening_the_rest<cross_entropy_along_grad, kLogitsAndGradient>, accepts_grad_along}},
    {"cross_entropy_grad",
     {widening_the_rest<cross_entropy_grad, kLogitsAndGradient>, accepts_grad, false, nullptr,
      only_logits}},
};

}  // namespace
}  // namespace sampan
