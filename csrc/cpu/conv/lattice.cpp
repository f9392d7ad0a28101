#include "cpu/conv/lattice.h"

#include "cpu/simd/vector_types.h"

namespace sampan {
namespace {

void interleave_row(const float* evens, const float* odds, float* row, int64_t width) {
  int64_t j = 0;
  for (; j + 2 * kLanes <= width; j += 2 * kLanes, evens += kLanes, odds += kLanes) {
    const Vec a = load(evens), b = load(odds);
    store(row + j, interleave_lanes<0>(a, b));
    store(row + j + kLanes, interleave_lanes<1>(a, b));
  }
  if (const int64_t rest = width - j, low = std::min<int64_t>(rest, kLanes); rest > 0) {
    const Vec a = load(evens, rest - rest / 2), b = load(odds, rest / 2);
    store(row + j, interleave_lanes<0>(a, b), low);
    if (rest > low) store(row + j + low, interleave_lanes<1>(a, b), rest - low);
  }
}

}  // namespace

void weave(std::span<const Lattice> lattices, const Triple& steps, float fill, float* volume,
           const Triple& shape) {
  const auto [depth, height, width] = shape;
  const bool is_covered = 1.0 * steps[0] * steps[1] * steps[2] == 1.0 * lattices.size();
  if (!is_covered) std::fill_n(volume, depth * height * width, fill);
  const bool goes_in_pairs = is_covered && steps[2] == 2;
  for (size_t i = 0; i < lattices.size(); i += goes_in_pairs ? 2 : 1) {
    const bool is_swapped = goes_in_pairs && lattices[i].first[2] == 1;
    const Lattice one = lattices[i + is_swapped];
    const Lattice other = lattices[i + (goes_in_pairs && !is_swapped)];
    for (int64_t z = one.first[0], slice = 0; z < depth; z += steps[0], ++slice) {
      const float* values = one.values + slice * one.slice_size;
      const float* odds = other.values + slice * other.slice_size;
      for (int64_t y = one.first[1]; y < height; y += steps[1]) {
        float* const row = volume + (z * height + y) * width;
        if (goes_in_pairs) {
          interleave_row(values, odds, row, width);
        } else if (steps[2] == 1) {
          std::copy_n(values, width, row);
        } else {
          for (int64_t x = one.first[2], j = 0; x < width; x += steps[2]) row[x] = values[j++];
        }
        values += one.row_size, odds += other.row_size;
      }
    }
  }
}

Interleaved::Interleaved(const Array& x, int64_t groups, std::vector<Part> given,
                         const Triple& steps, const Array& y)
    : cover{x, y, {}, groups}, parts(std::move(given)), steps(steps), y(y) {
  for (int axis = 0; axis < 3; ++axis) {
    int64_t before = INT64_MIN, after = INT64_MIN;
    for (const Part& part : parts) {
      const Slide& slide = part.slides[axis];
      before = std::max(before, slide.before);
      after = std::max(after, (slide.taps - 1) * slide.dilation - slide.before);
    }
    cover.slides[axis] = {before + after + 1, 1, 1, before};
    cover.y.shape[axis + 2] = ceil_div(y.shape[axis + 2], steps[axis]);
  }
  cover.y = Array::describe(cover.y.shape, y.dtype);
}

int64_t Interleaved::multiply_adds() const {
  int64_t depth = 0;
  for (const Part& part : parts) depth += part.filters.first.rows;
  return cover.y.numel() * depth;
}

}  // namespace sampan
