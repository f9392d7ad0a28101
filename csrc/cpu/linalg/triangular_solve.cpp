// Solves triangular systems by substitution, a strip of right sides at a time.
#include "cpu/batch.h"
#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "cpu/linalg/subtract_rows.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

template <class T>
T dot(const T* x, const T* y, int64_t length) {
  Vector<T> sums = {};
  for_each_vector_of<T>(
      length, [&](int64_t k, auto lanes) { sums += load(x + k, lanes) * load(y + k, lanes); });
  return sum_lanes(sums);
}

// Overwrites `width` columns of the right sides, whose rows lie `stride` apart.
template <class T>
void substitute(const T* a, int64_t size, bool is_upper, bool is_unit, T* sides, int64_t stride,
                int64_t width) {
  for (int64_t solved = 0; solved < size; ++solved) {
    const int64_t i = is_upper ? size - 1 - solved : solved, first = is_upper ? i + 1 : 0;
    T* const row = sides + i * stride;
    if (stride == 1) {
      *row -= dot(a + i * size + first, sides + first, solved);
    } else {
      subtract_rows(a + i * size + first, sides + first * stride, stride, solved, row, width);
    }
    if (is_unit) continue;
    const T diagonal = a[i * size + i];
    if (diagonal == 0) throw BadData{};
    for (int64_t j = 0; j < width; ++j) row[j] /= diagonal;
  }
}

void triangular_solve(const Call& call) {
  const Array a = contiguous(call.inputs[0]), &out = call.outputs[0];
  const bool is_upper = call.attributes.flag("upper");
  const bool is_unit = call.attributes.flag("unitriangular");
  const int64_t size = a.shape.back(), count = out.shape.back();
  Dims batch;
  while (batch.size() < out.rank() - 2) batch.push_back(out.shape[batch.size()]);
  copy(call.inputs[1], out);
  Floats::visit(out.dtype, [&]<class T> {
    const int64_t width = std::min<int64_t>(count, 8 * kLanesOf<T>),
                  strips = ceil_div(count, width);
    parallel_for(batch.product() * strips, 2 * kMemoryGrain / (size * size * width),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t task = begin; task < end; ++task) {
                     const int64_t system = task / strips, left = task % strips * width;
                     substitute(a.data<T>() + batch_offset(a, batch, system), size, is_upper,
                                is_unit, out.data<T>() + system * size * count + left, count,
                                std::min(width, count - left));
                   }
                 });
  });
}

bool accepts(const Call& call) {
  return Floats::all_operands(call) && !is_half(call.outputs[0].dtype);
}

const Registration kTriangularSolve{"triangular_solve", {triangular_solve, accepts}};

}  // namespace
}  // namespace sampan
