// Reduces convolution, its transpose and its gradients to correlations, and picks their method.
#include <numeric>
#include <vector>

#include "cpu/conv/correlation.h"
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

// Whether each image is a matrix that the filters multiply as it is, wide enough to fill vectors.
bool is_plain_product(const Correlation& problem) {
  for (int axis = 0; axis < 3; ++axis) {
    if (problem.slides[axis].before != 0 || problem.slides[axis].stride != 1) return false;
    if (problem.x.shape[axis + 2] != problem.y.shape[axis + 2]) return false;
  }
  return problem.taps() == 1 && problem.pixels() >= 8 * kLanes;
}

void multiply_images(const Correlation& problem, const Filters& filters) {
  const Dims shape{problem.batch(), problem.x.shape[1], problem.pixels()};
  const std::optional<Array> view = problem.x.reshaped(shape);
  const Array x = view ? *view : *clone(problem.x).reshaped(shape);
  gemm_batch(problem.batch() * problem.groups, [&](int64_t index) {
    const int64_t image = index / problem.groups, group = index % problem.groups;
    const int64_t channel = group * problem.outputs();
    const Matrix channels{x.data() + image * x.strides[0], shape[1], shape[2], x.strides[1],
                          x.strides[2]};
    return GemmOperands{
        filters.of_group(group).transposed(),
        channels.block(group * problem.inputs(), 0, problem.inputs(), shape[2]),
        {problem.y_plane(image, channel), shape[2], Addend{filters.bias, 1, 0}.from(channel, 0)}};
  });
}

// Each method wastes the lanes that its vectorised axis cannot fill.
bool prefers_direct(const Correlation& problem) {
  const int64_t width = problem.y.shape[4], outputs = problem.outputs();
  return outputs == 1 || (outputs < kLanes && outputs * round_up(width, kLanes) <= kLanes * width);
}

void correlate(const Correlation& given, const Filters& filters) {
  const Correlation problem = without_gaps(given);
  if (is_plain_product(problem)) return multiply_images(problem, filters);
  if (prefers_direct(problem)) return direct::correlate(problem, filters);
  if (winograd::suits(problem) && winograd::correlate(problem, filters)) return;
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

// The part of a transposed correlation's result that has one phase along each axis.
struct Lattice {
  int64_t start;  // Where in a plane its first element belongs.
  Array values;
};

Lattice correlate_phase(const Correlation& forward, const std::array<Phase, 3>& phases,
                        Array weight, const float* bias) {
  Correlation problem{forward.y, forward.x, {}, forward.groups};
  for (int axis = 0; axis < 3; ++axis) {
    const auto& [first, last_tap, tap_step, slide] = phases[axis];
    const int64_t stride = forward.slides[axis].stride;
    const int64_t count = ceil_div(forward.x.shape[axis + 2] - first, stride);
    problem.slides[axis] = slide;
    problem.y = every(problem.y, axis + 2, first, stride, count);
    weight = every(weight, axis + 2, last_tap, tap_step, slide.taps);
  }
  const int64_t start = problem.y.data() - forward.x.data();
  if (problem.y.shape != forward.x.shape) problem.y = Array::empty(problem.y.shape);

  // The input channels go last, as they are now the columns.
  weight = contiguous(weight.swapped(1, 2).swapped(2, 3).swapped(3, 4));
  const Matrix first{weight.data(), problem.patch_size(), problem.outputs(), problem.outputs()};
  correlate(problem, {first, bias});
  return {start, problem.y};
}

// Weaves the lattices into `forward.x` a plane at a time. What none covers met no tap.
void interleave(const Correlation& forward, const std::vector<Lattice>& lattices,
                const float* bias) {
  const Dims& shape = forward.x.shape;
  const int64_t size = shape.product(2, 5), step = forward.slides[2].stride;
  const int64_t row_step = forward.slides[1].stride * shape[4];
  const int64_t depth_step = forward.slides[0].stride * shape[3] * shape[4];
  parallel_for(shape[0] * shape[1], kMemoryGrain / size, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      float* plane = forward.x.data() + index * size;
      std::fill_n(plane, size, bias ? bias[index % shape[1]] : 0);
      for (const auto& [start, values] : lattices) {
        const float* source = values.data() + index * values.shape.product(2, 5);
        for (int64_t depth = 0; depth < values.shape[2]; ++depth) {
          for (int64_t row = 0; row < values.shape[3]; ++row) {
            float* target = plane + start + depth * depth_step + row * row_step;
#pragma GCC unroll 4
            for (int64_t j = 0; j < values.shape[4]; ++j) target[j * step] = *source++;
          }
        }
      }
    }
  });
}

// Writes `forward.x` with the transpose of the correlation, applied to `forward.y`.
void correlate_transposed(const Correlation& forward, const Array& weight, const Array& bias) {
  if (col2im::suits(forward)) return col2im::correlate_transposed(forward, weight, bias.data());
  const auto along = [&](int i) { return phases_of(forward.slides[i], forward.x.shape[i + 2]); };
  std::vector<Lattice> lattices;
  for (const Phase& depth : along(0)) {
    for (const Phase& row : along(1)) {
      for (const Phase& column : along(2)) {
        lattices.push_back(
            correlate_phase(forward, {depth, row, column}, as_volumes(weight), bias.data()));
      }
    }
  }
  const bool is_written = !lattices.empty() && lattices[0].values.data() == forward.x.data();
  if (!is_written) interleave(forward, lattices, bias.data());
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
  const Correlation problem =
      without_gaps(describe(x, contiguous(call.inputs[0]), out.shape, call.attributes));
  if (prefers_direct(problem)) return direct::filter_gradient(problem, out.data());
  if (winograd::suits(problem) && winograd::filter_gradient(problem, out.data())) return;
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
