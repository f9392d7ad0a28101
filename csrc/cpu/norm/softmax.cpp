// Softmax, its logarithm, and the cross-entropy of hard labels.
#include <vector>

#include "cpu/axis.h"
#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/groups.h"
#include "cpu/ids.h"
#include "cpu/simd/vector_math.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// exp(x) for x <= 0, in two thirds of the time. What would be subnormal is 0, which also spares
// later products their slow path.
Vec exp_nonpositive(Vec x) {
  const auto [exponent, excess] = detail::split_exp(max(splat(-88), x));
  const Vec scale = detail::power_of_two(exponent);
  return x < -87.33f ? Vec{} : scale + scale * excess;
}

// exp(x - peak), where only minus infinity gives less than exp(-64). Programs take logarithms of
// probabilities, and count on this floor of Paddle's to stay finite.
Vec floored_exp(Vec x, Vec peak) {
  const auto [exponent, excess] = detail::split_exp(max(splat(-64), x - peak));
  const Vec scale = detail::power_of_two(exponent);
  return x == -INFINITY ? Vec{} : scale + scale * excess;
}

// The elements less `peak`. Unused lanes hold -inf, whose exponential adds nothing to a sum.
Vec shifted(const float* x, int64_t lanes, Vec peak) { return load(x, lanes, -INFINITY) - peak; }

// Finding the peak waits for memory, and the exponentials for arithmetic. Fetching the next group
// during the second hides the first.
Vec log_total(const auto& group, const float* x, Vec peak) {
  return log(sum(group, [&](int64_t i, auto lanes) {
    __builtin_prefetch(x + i + group.spacing());
    return exp_nonpositive(shifted(x + i, lanes, peak));
  }));
}

// Calls `body(line, a, b, out)` for each line along the axis, with the first and the last input.
template <class Body>
void map_lines(const Call& call, const Body& body) {
  const Array first = contiguous(call.inputs[0]);
  const Array last = call.inputs.size() > 1 ? contiguous(call.inputs[1]) : first;
  const float *a = first.data(), *b = last.data();
  float* out = call.outputs[0].data();
  const int64_t axis = call.attributes.integer("axis");
  if (first.shape.product(axis + 1, first.rank()) == 1) {
    const int64_t length = first.rank() ? first.shape[axis] : 1;
    return for_each_row(first.numel() / length, length,
                        [=](const Runs& row) { body(row, a, b, out); });
  }
  // The planes of an image are often a multiple of 4 KiB apart, and then all compete for one set
  // of the cache. So a strip of columns is copied together first.
  const AroundAxis around(first.shape, axis);
  const int64_t rows = around.length, strip = std::min(around.inner, rows > 64 ? int64_t{32} : 128);
  const int64_t stride = round_up(strip, kLanes) + kLanes;
  around.for_each_strip(strip, [&](int64_t matrix, int64_t column, int64_t columns) {
    const Scratch packed(2 * rows * stride);
    float *own = packed.data(), *other = own + rows * stride;
    const int64_t start = matrix * rows * around.inner + column;
    const auto move = [=](const float* from, int64_t from_stride, float* to, int64_t to_stride) {
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(to + row * to_stride, from + row * from_stride, columns * sizeof(float));
      }
    };
    move(a + start, around.inner, own, stride);
    if (call.inputs.size() > 1) move(b + start, around.inner, other, stride);
    const auto make = [=](int64_t i) {
      return Columns{0, i * kLanes, std::min<int64_t>(kLanes, columns - i * kLanes), rows, stride};
    };
    detail::run_groups(0, ceil_div(columns, kLanes), make,
                       [=](const Columns& line) { body(line, own, other, own); });
    move(own, stride, out + start, around.inner);
  });
}

void softmax(const Call& call) {
  map_lines(call, [](const auto& line, const float* x, const float*, float* y) {
    const Vec peak = largest(line, x);
    const Vec total = sum(line, [&](int64_t i, auto lanes) {
      __builtin_prefetch(x + i + line.spacing());
      const Vec power = floored_exp(load(x + i, lanes, -INFINITY), peak);
      store(y + i, power, lanes);
      return power;
    });
    const Vec scale = 1 / total;
    line.each([&](int64_t i, auto lanes) { store(y + i, load(y + i, lanes) * scale, lanes); });
  });
}

void log_softmax(const Call& call) {
  map_lines(call, [](const auto& line, const float* x, const float*, float* y) {
    const Vec peak = largest(line, x), rest = log_total(line, x, peak);
    line.each(
        [&](int64_t i, auto lanes) { store(y + i, shifted(x + i, lanes, peak) - rest, lanes); });
  });
}

template <bool kIsLog>
void softmax_grad(const Call& call) {
  map_lines(call, [](const auto& line, const float* dy, const float* y, float* dx) {
    const Vec total = sum(line, [&](int64_t i, auto lanes) {
      return kIsLog ? load(dy + i, lanes) : load(dy + i, lanes) * load(y + i, lanes);
    });
    line.each([&](int64_t i, auto lanes) {
      const Vec g = load(dy + i, lanes), value = load(y + i, lanes);
      store(dx + i, kIsLog ? g - exp_nonpositive(value) * total : value * (g - total), lanes);
    });
  });
}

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
    {"softmax", in_place(widened<softmax>, Float32::all_operands)},
    {"softmax_grad", in_place(widened<softmax_grad<false>>, Float32::all_operands)},
    {"log_softmax", in_place(widened<log_softmax>, Float32::all_operands)},
    {"log_softmax_grad", in_place(widened<softmax_grad<true>>, Float32::all_operands)},
    {"pick_class", {pick_class, float32_with_labels<1>}},
    {"place_class", {place_class, float32_with_labels<1>}},
    {"cross_entropy", {cross_entropy, float32_with_labels<1>}},
    {"cross_entropy_grad",
     {cross_entropy_grad, float32_with_labels<2>, false, nullptr, only_logits}},
};

}  // namespace
}  // namespace sampan
