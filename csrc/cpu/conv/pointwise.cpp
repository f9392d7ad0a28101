// Convolution with windows of one tap, as a matrix product for each image.
#include "cpu/conv/methods.h"
#include "cpu/conv/partition.h"
#include "cpu/copy.h"

namespace sampan::pointwise {
namespace {

// The images with the axes (batch, channel, pixel).
Array flattened(const Array& images) {
  const Dims shape{images.shape[0], images.shape[1], images.shape.product(2, 5)};
  const std::optional<Array> view = images.reshaped(shape);
  return view ? *view : *clone(images).reshaped(shape);
}

// The channels of one image's group, as rows.
Matrix rows_of(const Array& images, int64_t image, int64_t group, int64_t count) {
  return {images.data() + image * images.strides[0] + group * count * images.strides[1], count,
          images.shape[2], images.strides[1], images.strides[2]};
}

}  // namespace

bool suits(const Correlation& problem) {
  for (int axis = 0; axis < 3; ++axis) {
    if (problem.slides[axis].before != 0 || problem.slides[axis].stride != 1) return false;
    if (problem.x.shape[axis + 2] != problem.y.shape[axis + 2]) return false;
  }
  return problem.taps() == 1 && problem.pixels() >= 8 * kLanes;
}

void correlate(const Correlation& problem, const Filters& filters) {
  const Array x = flattened(problem.x);
  gemm_batch(problem.batch() * problem.groups, [&](int64_t index) {
    const int64_t image = index / problem.groups, group = index % problem.groups;
    const int64_t channel = group * problem.outputs();
    return GemmOperands{
        filters.of_group(group).transposed(),
        rows_of(x, image, group, problem.inputs()),
        {problem.y_plane(image, channel), x.shape[2], Addend{filters.bias, 1, 0}.from(channel, 0)}};
  });
}

void filter_gradient(const Correlation& problem, float* gradient) {
  const int64_t inputs = problem.inputs(), outputs = problem.outputs();
  // The right operand fills the lanes and must be transposed, while the left is read where it lies.
  constexpr int64_t kTransposition = 12;
  const bool has_inputs_left = (inputs + kTransposition) * round_up(outputs, kLanes) <
                               (outputs + kTransposition) * round_up(inputs, kLanes);
  const Array left = flattened(has_inputs_left ? problem.x : problem.y);
  const Array right = flattened(has_inputs_left ? problem.y : problem.x);
  const int64_t rows = left.shape[1] / problem.groups, columns = right.shape[1] / problem.groups;
  const Sharing sharing(problem.groups, problem.batch() * problem.pixels(), rows,
                        problem.multiply_adds());
  const int64_t size = problem.y.shape[1] * inputs, pitch = round_up(columns, kLanes);
  const Scratch<> others((sharing.window_parts() - 1) * size);
  sharing.run([&](const Sharing::Task& task) {
    const int64_t top = task.outputs.begin, height = task.outputs.size();
    const Scratch<> sums(height * pitch);
    Product total{sums.data(), pitch};
    for_each_image(task.windows, problem.pixels(), [&](int64_t image, Range pixels, int64_t) {
      const Matrix a = rows_of(left, image, task.group, rows);
      const Matrix b = rows_of(right, image, task.group, columns);
      gemm_serial(a.block(top, pixels.begin, height, pixels.size()),
                  b.block(0, pixels.begin, columns, pixels.size()).transposed(), total);
      total = total.accumulating();
    });
    float* target = task.window_part ? &others[(task.window_part - 1) * size] : gradient;
    const Matrix result{sums.data(), height, columns, pitch};
    copy_matrix(has_inputs_left ? result.transposed() : result,
                target + task.group * outputs * inputs + top * (has_inputs_left ? 1 : inputs),
                inputs);
  });
  add_parts(others.data(), sharing.window_parts() - 1, size, gradient);
}

}  // namespace sampan::pointwise
