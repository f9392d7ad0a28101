// Reduces convolution, its transpose and its gradients to correlations, and picks their method.
#include <numeric>
#include <vector>

#include "cpu/conv/methods.h"
#include "cpu/copy.h"
#include "cpu/gemm/gemm.h"
#include "cpu/simd/simd.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// The same array with three spatial axes, of which the added ones come first.
Array as_volumes(Array array) {
  const Array given = array;
  array.shape = array.strides = {};
  for (int axis = 0; axis < 5; ++axis) {
    const int source = axis < 2 ? axis : axis + given.rank() - 5;
    const bool is_added = axis >= 2 && source < 2;
    array.shape.push_back(is_added ? 1 : given.shape[source]);
    array.strides.push_back(is_added ? 0 : given.strides[source]);
  }
  return array;
}

// `count` elements of an axis, `step` apart.
Array every(Array array, int axis, int64_t start, int64_t step, int64_t count) {
  array = array.shifted(start * array.strides[axis]);
  array.shape[axis] = count;
  array.strides[axis] *= step;
  return array;
}

// Turns the stride of a window of one tap into a view of `x`, so that skipped pixels go unread.
Correlation without_gaps(Correlation problem) {
  for (int axis = 0; axis < 3; ++axis) {
    Slide& slide = problem.slides[axis];
    if (slide.taps > 1 || slide.before != 0) continue;
    const int64_t count = ceil_div(problem.x.shape[axis + 2], slide.stride);
    problem.x = every(problem.x, axis + 2, 0, slide.stride, count);
    slide = {};
  }
  return problem;
}

// The methods copy a plane at a time, which would read every line of an image that has its channels
// last.
Array in_planes(const Array& images) {
  return images.strides[1] == 1 ? contiguous(images) : images;
}

// Each method wastes the lanes that its vectorised axis cannot fill.
bool has_few_outputs(const Correlation& problem) {
  const int64_t width = problem.y.shape[4], outputs = problem.outputs();
  return outputs == 1 || (outputs < kLanes && outputs * round_up(width, kLanes) <= kLanes * width);
}

// The patches' product also transposes its result, which matters where each sums few terms. The
// direct method does not block a long sum for the cache.
bool prefers_direct(const Correlation& problem, int64_t depth) {
  constexpr double kTransposition = 24, kTwiceAsSlow = 4096;
  const int64_t outputs = problem.outputs();
  const double by_patches = 1.0 * round_up(outputs, kLanes) / outputs + kTransposition / depth;
  return has_few_outputs(problem) ||
         (problem.pixels() >= 8 * kLanes &&
          direct::cost(problem) * (1 + depth / kTwiceAsSlow) < by_patches);
}

void correlate(const Correlation& given, const Filters& filters) {
  Correlation problem = without_gaps(given);
  if (dense::suits(problem)) return dense::correlate(problem, filters);
  if (batch_last::suits(problem)) {
    const Correlation wide = batch_last::interleave(problem, false);
    return correlate(wide, filters), batch_last::write_back(wide, problem);
  }
  if (pointwise::suits(problem)) return pointwise::correlate(problem, filters);
  problem.x = in_planes(problem.x);
  if (planewise::suits(problem)) return planewise::correlate({problem, filters});
  if (winograd::suits(problem) && winograd::correlate(problem, filters)) return;
  if (dilated::suits(problem) && dilated::correlate(problem, filters)) return;
  if (prefers_direct(problem, problem.patch_size())) return direct::correlate({problem, filters});
  patches::correlate(problem, filters);
}

// The elements of `x` along an axis that leave one remainder modulo the stride. They all meet the
// same taps, so their gradient is a correlation of stride 1 with those taps in reverse.
struct Phase {
  int64_t first, last_tap, tap_step;
  Slide slide;
};

std::vector<Phase> phases_of(const Slide& slide, int64_t size) {
  const int64_t divisor = std::gcd(slide.stride, slide.dilation), step = slide.stride / divisor;
  std::vector<Phase> phases;
  for (int64_t tap = std::max<int64_t>(slide.taps - step, 0); tap < slide.taps; ++tap) {
    const int64_t position = tap * slide.dilation - slide.before;
    const int64_t first = (position % slide.stride + slide.stride) % slide.stride;
    if (first >= size) continue;
    const Slide reverse{tap / step + 1, 1, slide.dilation / divisor,
                        (position - first) / slide.stride};
    phases.push_back({first, tap, -step, reverse});
  }
  return phases;
}

// The taps that meet one phase along each axis, with the input channels last, as they are now the
// columns.
Array filters_of(const std::array<Phase, 3>& phases, Array weight) {
  for (int axis = 0; axis < 3; ++axis) {
    const Phase& phase = phases[axis];
    weight = every(weight, axis + 2, phase.last_tap, phase.tap_step, phase.slide.taps);
  }
  return contiguous(weight.swapped(1, 2).swapped(2, 3).swapped(3, 4));
}

// Solves each part on its own, and then weaves the results into `y` a plane at a time.
void correlate_apart(const Correlation& forward, const std::vector<Interleaved::Part>& parts,
                     const Triple& steps, const float* bias) {
  const Dims& shape = forward.x.shape;
  std::vector<Array> results;
  for (const auto& [first, slides, filters] : parts) {
    Dims sizes = shape;
    for (int i = 0; i < 3; ++i) sizes[i + 2] = ceil_div(shape[i + 2] - first[i], steps[i]);
    results.push_back(Array::empty(sizes));
    correlate({forward.y, results.back(), slides, forward.groups}, filters);
  }
  const int64_t size = shape.product(2, 5);
  parallel_for(shape[0] * shape[1], kMemoryGrain / size, [&](int64_t begin, int64_t end) {
    std::vector<Lattice> lattices(parts.size());
    for (int64_t plane = begin; plane < end; ++plane) {
      for (size_t i = 0; i < parts.size(); ++i) {
        const Dims& sizes = results[i].shape;
        lattices[i] = {parts[i].first, results[i].data() + plane * sizes.product(2, 5),
                       sizes[3] * sizes[4], sizes[4]};
      }
      weave(lattices, steps, bias ? bias[plane % shape[1]] : 0, forward.x.data() + plane * size,
            {shape[2], shape[3], shape[4]});
    }
  });
}

// Writes `forward.x` with the transpose of the correlation, applied to `forward.y`.
void correlate_transposed(const Correlation& forward, const Array& weight, const Array& bias) {
  if (col2im::suits(forward)) return col2im::correlate_transposed(forward, weight, bias.data());
  const auto along = [&](int i) { return phases_of(forward.slides[i], forward.x.shape[i + 2]); };
  std::vector<Array> weights;
  std::vector<Interleaved::Part> parts;
  for (const Phase& depth : along(0)) {
    for (const Phase& row : along(1)) {
      for (const Phase& column : along(2)) {
        const Array& taps =
            weights.emplace_back(filters_of({depth, row, column}, as_volumes(weight)));
        const int64_t columns = forward.inputs(), rows = taps.numel() / forward.x.shape[1];
        parts.push_back({{depth.first, row.first, column.first},
                         {depth.slide, row.slide, column.slide},
                         {{taps.data(), rows, columns, columns}, bias.data()}});
      }
    }
  }
  const auto& [deep, down, across] = forward.slides;
  const Triple steps{deep.stride, down.stride, across.stride};
  if (steps == Triple{1, 1, 1}) {
    return correlate({forward.y, forward.x, parts[0].slides, forward.groups}, parts[0].filters);
  }
  if (!parts.empty()) {
    // These two methods pad the image once for all the parts, and weave in the cache.
    const Interleaved job(in_planes(forward.y), forward.groups, parts, steps, forward.x);
    const int64_t depth = job.multiply_adds() / job.cover.y.numel() / parts.size();
    if (planewise::suits(job.cover)) return planewise::correlate(job);
    if (prefers_direct(job.cover, depth)) return direct::correlate(job);
  }
  correlate_apart(forward, parts, steps, bias.data());
}

void convolution(const Call& call) {
  const Array& x = call.inputs[0];
  const Array weight = contiguous(call.inputs[1]), bias = contiguous(call.inputs[2]);
  const Correlation problem = describe(x, call.outputs[0], weight.shape, call.attributes);
  const int64_t depth = problem.patch_size();
  const Matrix first{weight.data(), depth, problem.outputs(), 1, depth, weight.storage->memo.get()};
  correlate(problem, {first, bias.data()});
}

void convolution_transpose(const Call& call) {
  const Array &x = call.inputs[0], &weight = call.inputs[1];
  correlate_transposed(describe(call.outputs[0], x, weight.shape, call.attributes), weight,
                       contiguous(call.inputs[2]));
}

void convolution_input_grad(const Call& call) {
  const Array &y_grad = call.inputs[0], &weight = call.inputs[2], &out = call.outputs[0];
  correlate_transposed(describe(out, y_grad, weight.shape, call.attributes), weight, {});
}

void convolution_weight_grad(const Call& call) {
  const Array &x = call.inputs[1], &out = call.outputs[0];
  Correlation problem =
      without_gaps(describe(x, contiguous(call.inputs[0]), out.shape, call.attributes));
  if (dense::suits(problem)) return dense::filter_gradient(problem, out.data());
  if (batch_last::suits(problem)) problem = batch_last::interleave(problem, true);
  if (!pointwise::suits(problem)) problem.x = in_planes(problem.x);
  if (planewise::suits(problem) && problem.slides[1].dilation == 1) {
    if (planewise::filter_gradient(problem, out.data())) return;
  }
  if (pointwise::suits(problem) && problem.inputs() > 1) {
    return pointwise::filter_gradient(problem, out.data());
  }
  if (dilated::suits(problem) && dilated::filter_gradient(problem, out.data())) return;
  if (winograd::suits(problem) && winograd::filter_gradient(problem, out.data())) return;
  // Its sums are whole vectors, which cost more to hold and to reduce.
  const bool has_few_sums =
      problem.outputs() * problem.patch_size() <= problem.batch() * problem.pixels() / 4;
  if (has_few_outputs(problem) || (has_few_sums && prefers_direct(problem, problem.patch_size()))) {
    if (direct::filter_gradient(problem, out.data())) return;
  }
  patches::filter_gradient(problem, out.data());
}

// Turns down an image that padding would make vastly larger. The portable bodies never pad.
bool accepts(const Call& call) {
  const Attributes& attributes = call.attributes;
  const Dims &a = call.inputs[0].shape, &b = call.inputs[1].shape, &c = call.outputs[0].shape;
  const Dims& weight = call.inputs[2].rank() == a.size() ? call.inputs[2].shape : b;
  double plain = 1.0 * a[0] * a[1], padded = plain;
  for (int axis = 0; axis < a.size() - 2; ++axis) {
    const double size = std::max({a[axis + 2], b[axis + 2], c[axis + 2]});
    double added = (weight[axis + 2] - 1.0) * attributes.integers("dilation")[axis];
    if (!attributes.is_none("padding")) {
      const auto pair = attributes.integers("padding").subspan(2 * axis);
      added = std::max(added, 1.0 * pair[0] + pair[1]);
    }
    plain *= size, padded *= size + added;
  }
  return all_float32(call) && padded < 32 * plain + (1 << 24);
}

const Registration kRegistrations[] = {
    {"convolution", {convolution, accepts}},
    {"convolution_transpose", {convolution_transpose, accepts}},
    {"convolution_input_grad", {convolution_input_grad, accepts}},
    {"convolution_weight_grad", {convolution_weight_grad, accepts}},
};

}  // namespace

Correlation describe(const Array& x, const Array& y, const Dims& weight_shape,
                     const Attributes& attributes) {
  Correlation problem{as_volumes(x), as_volumes(y), {}, attributes.integer("groups")};
  const int rank = x.rank() - 2;
  for (int axis = 0; axis < rank; ++axis) {
    Slide& slide = problem.slides[axis + 3 - rank];
    slide = {weight_shape[axis + 2], attributes.integers("stride")[axis],
             attributes.integers("dilation")[axis]};
    const int64_t overhang =
        (slide.taps - 1) * slide.dilation - (x.shape[axis + 2] - 1) % slide.stride;
    slide.before = attributes.is_none("padding") ? std::max<int64_t>(overhang, 0) / 2
                                                 : attributes.integers("padding")[2 * axis];
  }
  return problem;
}

}  // namespace sampan
