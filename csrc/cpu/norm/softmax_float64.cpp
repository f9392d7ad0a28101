// Softmax and its logarithm in float64, whose sums need no compensation.
#include "cpu/axis.h"
#include "cpu/copy.h"
#include "cpu/norm/log_sum_exp.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// A row of the first input, of the last, and of the output, or else a column in each lane.
struct Line {
  const double *a, *b;
  double* out;
  int64_t length, stride = 1, columns = 0;

  void each(const auto& body) const {
    if (!columns) return for_each_vector_of<double>(length, body);
    for (int64_t i = 0; i < length; ++i) body(i * stride, columns);
  }
  // Combines `term(i, lanes)` over the line, from `start`.
  DoubleVec reduce(double start, const auto& combine, const auto& term) const {
    DoubleVec total = splat<DoubleVec>(start), folded = total;
    each([&](int64_t i, auto lanes) { total = combine(term(i, lanes), total); });
    if (columns) return total;
    for (int lane = 0; lane < kLanesOf<double>; ++lane)
      folded = combine(splat<DoubleVec>(total[lane]), folded);
    return folded;
  }
  DoubleVec sum(const auto& term) const { return reduce(0, std::plus{}, term); }
  DoubleVec logits(int64_t i, int64_t lanes) const { return load(a + i, lanes, -INFINITY); }
  DoubleVec peak() const {
    return reduce(
        -INFINITY, [](DoubleVec x, DoubleVec y) { return max(x, y); },
        [&](int64_t i, auto lanes) { return logits(i, lanes); });
  }
  void write(const auto& term) const {
    each([&](int64_t i, auto lanes) { store(out + i, term(i, lanes), lanes); });
  }
};

[[gnu::flatten]] void softmax(const Line line) {
  const DoubleVec peak = line.peak();
  const DoubleVec scale = 1 / line.sum([&](int64_t i, auto lanes) {
    const DoubleVec power = floored_exp(line.logits(i, lanes), peak);
    store(line.out + i, power, lanes);
    return power;
  });
  line.write([&](int64_t i, auto lanes) { return load(line.out + i, lanes) * scale; });
}

[[gnu::flatten]] void log_softmax(const Line line) {
  const DoubleVec peak = line.peak();
  const auto shifted = [&](int64_t i, auto lanes) { return line.logits(i, lanes) - peak; };
  const DoubleVec rest =
      log(line.sum([&](int64_t i, auto lanes) { return exp_nonpositive(shifted(i, lanes)); }));
  line.write([&](int64_t i, auto lanes) { return shifted(i, lanes) - rest; });
}

template <bool kIsLog>
[[gnu::flatten]] void softmax_grad(const Line line) {
  const double *dy = line.a, *y = line.b;
  const DoubleVec total = line.sum([=](int64_t i, auto lanes) {
    return kIsLog ? load(dy + i, lanes) : load(dy + i, lanes) * load(y + i, lanes);
  });
  line.write([=](int64_t i, auto lanes) {
    const DoubleVec g = load(dy + i, lanes), value = load(y + i, lanes);
    return kIsLog ? g - exp_nonpositive(value) * total : value * (g - total);
  });
}

template <void (*kBody)(Line)>
void map_lines(const Call& call) {
  const Array first = contiguous(call.inputs[0]);
  const Array last = call.inputs.size() > 1 ? contiguous(call.inputs[1]) : first;
  const double *a = first.data<double>(), *b = last.data<double>();
  double* out = call.outputs[0].data<double>();
  const AroundAxis around(first.shape, call.attributes.integer("axis"));
  const int64_t length = around.length, inner = around.inner;
  around.for_each_strip(kLanesOf<double>, [=](int64_t matrix, int64_t column, int64_t columns) {
    const int64_t i = matrix * length * inner + column;
    kBody({a + i, b + i, out + i, length, inner, inner > 1 ? columns : 0});
  });
}

bool accepts(const Call& call) {
  return call.outputs[0].rank() > 0 && std::ranges::all_of(call.inputs, [&](const Array& x) {
           return x.dtype == DType::kFloat64 && x.shape == call.outputs[0].shape;
         });
}

const Registration kRegistrations[] = {
    {"softmax", {map_lines<softmax>, accepts}},
    {"softmax_grad", {map_lines<softmax_grad<false>>, accepts}},
    {"log_softmax", {map_lines<log_softmax>, accepts}},
    {"log_softmax_grad", {map_lines<softmax_grad<true>>, accepts}},
};

}  // namespace
}  // namespace sampan
