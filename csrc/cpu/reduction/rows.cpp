// Statistics of rows, whose terms stay in registers. Half precision thus needs no widened copy.
#include "cpu/cast.h"
#include "cpu/elementwise/map.h"
#include "cpu/half/bits.h"
#include "cpu/norm/log_sum_exp.h"
#include "cpu/norm/moments.h"

namespace sampan {
namespace {

// Calls `body(row, x)` for the rows that the attribute "axes" makes of `input`.
void for_each_reduced_row(const Call& call, const Array& input, const auto& body) {
  const Array x = contiguous(input);
  const int64_t first = x.rank() - std::ssize(call.attributes.integers("axes"));
  visit_storage(x.dtype, [&]<class T> {
    for_each_row<T>(x.shape.product(0, first), x.shape.product(first, x.rank()),
                    [=, data = x.data<T>()](const RunsOf<T>& row) { body(row, data); });
  });
}

void sum_of_squares(const Call& call) {
  float* const out = call.outputs[0].data();
  if (call.attributes.flag("centered")) {
    return for_each_reduced_row(call, call.inputs[0], [=](const auto& row, const auto* x) {
      row.write(out, measure(row, x).variance * row.size());
    });
  }
  for_each_reduced_row(call, call.inputs[0], [=](const auto& row, const auto* x) {
    row.write(out, sum_squares(row, x));
  });
}

void sum_of_squares_grad(const Call& call) {
  const Array weights = contiguous(call.inputs[0]);
  const float* const weight = weights.data();
  const bool is_centered = call.attributes.flag("centered");
  void* const dx = call.outputs[0].address;
  for_each_reduced_row(call, call.inputs[1], [=]<class T>(const RunsOf<T>& row, const T* x) {
    const auto value = [=](int64_t i, auto lanes) { return load_wide(x + i, lanes); };
    const Vec mean = is_centered ? sum(row, value) / row.size() : Vec{};
    const Vec factor = splat(with_plain_nan(2 * weight[row.index]));
    row.fill(static_cast<T*>(dx),
             [&](int64_t i, auto lanes) { return (value(i, lanes) - mean) * factor; });
  });
}

void unit_vectors(const Call& call) {
  const Vec least = splat(epsilon_of(call));
  void* const y = call.outputs[0].address;
  for_each_reduced_row(call, call.inputs[0], [=]<class T>(const RunsOf<T>& row, const T* x) {
    const Vec scale = 1 / max(least, sqrt(sum_squares(row, x)));
    row.fill(static_cast<T*>(y),
             [&](int64_t i, auto lanes) { return load_wide(x + i, lanes) * scale; });
  });
}

void unit_vectors_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]);
  const Vec least = splat(epsilon_of(call));
  void *const grad = gradient.address, *const dx = call.outputs[0].address;
  for_each_reduced_row(call, call.inputs[1], [=]<class T>(const RunsOf<T>& row, const T* x) {
    const T* const dy = static_cast<const T*>(grad);
    const auto [squares, along] = light_sums(row, [&](int64_t i, auto lanes) {
      const Vec value = load_wide(x + i, lanes);
      return std::array{value * value, value * load_wide(dy + i, lanes)};
    });
    const Vec length = sqrt(squares), scale = 1 / max(least, length);
    const Vec slope = length < least ? Vec{} : along * scale * scale;
    row.fill(static_cast<T*>(dx), [&](int64_t i, auto lanes) {
      return (load_wide(dy + i, lanes) - load_wide(x + i, lanes) * slope) * scale;
    });
  });
}

// The logarithm may cancel against the peak, so both types take the finer exponential.
void logsumexp(const Call& call) {
  void* const out = call.outputs[0].address;
  for_each_reduced_row(call, call.inputs[0], [=]<class T>(const RunsOf<T>& row, const T* x) {
    const Vec peak = largest(row, x);
    Vec result;
    if (std::isfinite(peak[0])) {
      result = peak + log(sum(row, [&](int64_t i, auto lanes) {
                 __builtin_prefetch(x + i + row.spacing());
                 return short_exp<Float16>(shifted(x + i, lanes, peak));
               }));
    } else {
      // The sum is infinite too, unless an element is NaN.
      const auto size = [&](int64_t i, auto lanes) { return abs(load_wide(x + i, lanes)); };
      result = with_sign_of(peak, abs(sum(row, size)));
    }
    store_narrow(static_cast<T*>(out) + row.index, result, 1);
  });
}

void logsumexp_grad(const Call& call) {
  map<3>(call, [](Vec grad, Vec x, Vec out) {
    return grad * short_exp<Float16>(min(splat(89), x - out));
  });
}

bool is_all_half(const Call& call) {
  const DType dtype = call.outputs[0].dtype;
  return is_half(dtype) && all_have_dtype(call.inputs, dtype);
}

// How many rows the axes make of the last input, or 0 unless they are its last.
int64_t row_count(const Call& call) {
  const Array& x = call.inputs.back();
  const auto axes = call.attributes.integers("axes");
  const int64_t first = x.rank() - std::ssize(axes);
  return !axes.empty() && std::ranges::min(axes) == first ? x.shape.product(0, first) : 0;
}

// A row is one thread's work, and the general reductions share out a long one.
bool has_many_rows(const Call& call) {
  return row_count(call) >= (call.inputs.back().numel() < 1 << 18 ? 1 : 8);
}

// Composed of other ops, float32 is faster on rows of less than a vector.
bool suits_rows(const Call& call) {
  const Array& x = call.inputs.back();
  if (is_half(x.dtype)) return row_count(call) > 0;
  return all_float32(call) && has_many_rows(call) && x.numel() / row_count(call) >= 8;
}

bool has_many_half_rows(const Call& call) {
  return is_half(call.inputs[0].dtype) && has_many_rows(call);
}

const Registration kRegistrations[] = {
    {"sum_of_squares", {sum_of_squares, suits_rows}},
    {"sum_of_squares_grad", {sum_of_squares_grad, suits_rows}},
    {"unit_vectors", {unit_vectors, suits_rows}},
    {"unit_vectors_grad", {unit_vectors_grad, suits_rows}},
    {"logsumexp", {logsumexp, has_many_half_rows}, 1},
    {"logsumexp_grad", in_place(logsumexp_grad, is_all_half), 1},
};

}  // namespace
}  // namespace sampan
