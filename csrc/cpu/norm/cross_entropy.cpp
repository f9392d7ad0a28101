// The cross-entropy of hard labels.
#include <vector>

#include "cpu/copy.h"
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

void cross_entropy(const Call& call) {
  const Array logits = contiguous(call.inputs[0]);
  const int64_t rows = call.inputs[1].numel(), count = logits.shape.back();
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  const float* x = logits.data();
  float *peaks = call.outputs[1].data(), *rests = peaks + rows;
  for_each_row(rows, count, [=](const Runs& row) {
    const Vec peak = largest(row, x);
    row.write(peaks, peak);
    row.write(rests, log_total(row, x, peak));
  });

  const auto loss = [&](int64_t row) {
    const int64_t label = labels.classes[row];
    return label == Labels::kIgnored ? 0 : rests[row] - (x[row * count + label] - peaks[row]);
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

void cross_entropy_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]), logits = contiguous(call.inputs[1]);
  const Array log_sum_exp = contiguous(call.inputs[3]);
  const int64_t rows = call.inputs[2].numel(), count = logits.shape.back();
  const Labels labels(call.inputs[2], count, call.attributes.integer("ignore_index"));
  const bool is_mean = call.attributes.flag("mean");
  const float *dy = gradient.data(), *x = logits.data();
  const float *peaks = log_sum_exp.data(), *rests = peaks + rows;
  float* dx = call.outputs[0].data();
  for_each_row(rows, count, [=, &labels](const Runs& row) {
    const int64_t label = labels.classes[row.index];
    if (label == Labels::kIgnored) return void(std::fill_n(dx + row.first, count, 0.0f));
    const float share = is_mean ? static_cast<float>(*dy / labels.divisor()) : dy[row.index];
    const Vec peak = row.read(peaks), rest = row.read(rests);
    row.each([&](int64_t i, auto lanes) {
      store(dx + i, exp_nonpositive(shifted(x + i, lanes, peak) - rest) * share, lanes);
    });
    dx[row.first + label] -= share;
  });
}

// The scores may be a view, such as of weights that are broadcast over the rows.
void pick_class(const Call& call) {
  const Array& scores = call.inputs[0];
  const int64_t rows = call.inputs[1].numel(), count = scores.shape.back();
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  const std::optional<Array> view = scores.reshaped({rows, count});
  const Array x = view ? *view : *clone(scores).reshaped({rows, count});
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t label = labels.classes[row];
    call.outputs[0].data()[row] =
        label == Labels::kIgnored ? 0 : x.data()[row * x.strides[0] + label * x.strides[1]];
  }
}

void place_class(const Call& call) {
  const Array x = contiguous(call.inputs[0].broadcast_to(call.inputs[1].shape));
  const Array& out = call.outputs[0];
  const int64_t count = out.shape.back();
  const Labels labels(call.inputs[1], count, call.attributes.integer("ignore_index"));
  fill_zero(out);
  for (int64_t row = 0; row < x.numel(); ++row) {
    const int64_t label = labels.classes[row];
    if (label != Labels::kIgnored) out.data()[row * count + label] = x.data()[row];
  }
}

// Whether the input at `kLabel` holds ids, and the others are float32.
template <size_t kLabel>
bool float32_with_labels(const Call& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Array& input = call.inputs[i];
    if (i == kLabel ? !Ids::accepts(input) : input.dtype != DType::kFloat32) return false;
  }
  return true;
}

bool only_logits(const Call&, size_t input, size_t) { return input == 1; }

const Registration kRegistrations[] = {
    {"pick_class", {pick_class, float32_with_labels<1>}},
    {"place_class", {place_class, float32_with_labels<1>}},
    {"cross_entropy", {cross_entropy, float32_with_labels<1>}},
    {"cross_entropy_grad",
     {cross_entropy_grad, float32_with_labels<2>, false, nullptr, only_logits}},
};

}  // namespace
}  // namespace sampan
