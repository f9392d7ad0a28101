// A dilated window meets only pixels that are a whole number of dilations apart. So each such
// lattice is an image of its own, on which the window is dense and Winograd's method applies.
#include "cpu/conv/methods.h"
#include "runtime/parallel.h"

namespace sampan::dilated {
namespace {

Triple steps_of(const Correlation& problem) {
  return {1, problem.slides[1].dilation, problem.slides[2].dilation};
}

// The same work on the lattices, with no memory behind its arrays.
Correlation on_lattices(Correlation problem) {
  const Triple steps = steps_of(problem);
  for (Array* images : {&problem.x, &problem.y}) {
    const Dims shape = images->shape;
    *images = Array::describe({shape[0] * steps[1] * steps[2], shape[1], 1,
                               ceil_div(shape[3], steps[1]), ceil_div(shape[4], steps[2])},
                              images->dtype);
  }
  for (int axis : {1, 2})
    problem.slides[axis] = {3, 1, 1, problem.slides[axis].before / steps[axis]};
  return problem;
}

// Calls `body(image, channel, lattices)` in parallel for each plane of `images`.
void for_each_plane(const Array& images, const Array& split, const Triple& steps,
                    const auto& body) {
  const int64_t channels = images.shape[1], count = steps[1] * steps[2];
  parallel_for(
      images.shape[0] * channels, kMemoryGrain / images.shape.product(2, 5),
      [&](int64_t begin, int64_t end) {
        std::vector<Lattice> lattices;
        for (int64_t i = 0; i < count; ++i) {
          lattices.push_back({{0, i / steps[2], i % steps[2]}, nullptr, 0, split.shape[4]});
        }
        for (int64_t plane = begin; plane < end; ++plane) {
          const int64_t image = plane / channels, channel = plane % channels;
          for (int64_t i = 0; i < count; ++i) {
            lattices[i].values =
                split.data() + (image * count + i) * split.strides[0] + channel * split.strides[1];
          }
          body(image, channel, lattices);
        }
      });
}

// Gives `split` memory, and the lattices of `images`. Those that are short end in zeros.
void take_apart(const Array& images, const Triple& steps, Array& split) {
  split.allocate();
  const Dims &shape = images.shape, &strides = images.strides;
  const bool is_ragged = shape[3] % steps[1] || shape[4] % steps[2];
  for_each_plane(images, split, steps, [&](int64_t image, int64_t channel, const auto& lattices) {
    const float* plane = images.data() + image * strides[0] + channel * strides[1];
    for (const Lattice& lattice : lattices) {
      float* const target = split.data() + (lattice.values - split.data());
      const int64_t top = lattice.first[1], left = lattice.first[2];
      if (is_ragged) std::fill_n(target, split.shape.product(2, 5), 0.0f);
      copy_matrix(
          {plane + top * strides[3] + left * strides[4], ceil_div(shape[3] - top, steps[1]),
           ceil_div(shape[4] - left, steps[2]), steps[1] * strides[3], steps[2] * strides[4]},
          target, lattice.row_size);
    }
  });
}

}  // namespace

bool suits(const Correlation& problem) {
  for (int axis : {1, 2}) {
    const Slide& slide = problem.slides[axis];
    const int64_t size = std::min(problem.x.shape[axis + 2], problem.y.shape[axis + 2]);
    if (slide.taps != 3 || slide.stride != 1 || slide.before % slide.dilation) return false;
    if (slide.dilation > size) return false;
  }
  if (problem.x.shape[2] != 1 || steps_of(problem) == Triple{1, 1, 1}) return false;
  // The copies need enough channels to repay them, and each lattice's tiles may overhang it.
  const Correlation dense = on_lattices(problem);
  const Dims& shape = dense.y.shape;
  return problem.y.shape[2] == 1 && std::min(problem.inputs(), problem.outputs()) >= 32 &&
         2 * shape[0] * round_up(shape[3], 2) * round_up(shape[4], 2) <=
             3 * problem.batch() * problem.pixels() &&
         winograd::suits(dense);
}

bool correlate(const Correlation& problem, const Filters& filters) {
  const Triple steps = steps_of(problem);
  Correlation dense = on_lattices(problem);
  take_apart(problem.x, steps, dense.x);
  dense.y.allocate();
  if (!winograd::correlate(dense, filters)) return false;
  const Triple shape{1, problem.y.shape[3], problem.y.shape[4]};
  for_each_plane(problem.y, dense.y, steps, [&](int64_t image, int64_t channel, const auto& parts) {
    weave(parts, steps, 0, problem.y_plane(image, channel), shape);
  });
  return true;
}

bool filter_gradient(const Correlation& problem, float* gradient) {
  Correlation dense = on_lattices(problem);
  take_apart(problem.x, steps_of(problem), dense.x);
  take_apart(problem.y, steps_of(problem), dense.y);
  return winograd::filter_gradient(dense, gradient);
}

}  // namespace sampan::dilated
