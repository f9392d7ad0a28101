// Softmax and its logarithm in float64, whose sums need no compensation.
#include "cpu/copy.h"
#include "cpu/norm/log_sum_exp.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// A row of the first input, of the last, and of the output.
struct Line {
  const double *a, *b;
  double* out;
  int64_t length;

  // Combines `term(i, lanes)` over the row, from `start`.
  DoubleVec reduce(double start, const auto& combine, const auto& term) const {
    DoubleVec total = splat<DoubleVec>(start);
    for_each_vector_of<double>(
        length, [&](int64_t i, auto lanes) { total = combine(term(i, lanes), total); });
    DoubleVec folded = splat<DoubleVec>(start);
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
    for_each_vector_of<double>(
        length, [&](int64_t i, auto lanes) { store(out + i, term(i, lanes), lanes); });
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

// Any other axis is first moved to the end.
template <void (*kBody)(Line)>
void map_lines(const Call& call) {
  const int64_t axis = call.attributes.integer("axis"), last = call.outputs[0].rank() - 1;
  const Array a = contiguous(call.inputs[0].swapped(axis, last));
  const Array b = call.inputs.size() > 1 ? contiguous(call.inputs[1].swapped(axis, last)) : a;
  const Array out = axis == last ? call.outputs[0] : Array::empty(a.shape, a.dtype);
  const int64_t length = a.shape[last];
  parallel_for(a.numel() / length, kMemoryGrain / 4 / length, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin * length; i < end * length; i += length) {
      kBody({a.data<double>() + i, b.data<double>() + i, out.data<double>() + i, length});
    }
  });
  if (axis != last) copy(out.swapped(axis, last), call.outputs[0]);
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
