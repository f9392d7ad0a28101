// Solves batches of small systems by Gaussian elimination with partial pivoting, in float64 as
// NumPy does. LAPACK's blocking pays only for larger ones.
#include <cmath>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kLargestSystem = 64, kMostRightSides = 256, kWidth = kLanesOf<double>;

void subtract_multiple(double factor, const double* row, double* target, int64_t begin,
                       int64_t end) {
  for (; begin < end; begin += kWidth)
    store(target + begin, load(target + begin) - factor * load(row + begin));
}

// Each of `rows` holds a row of the matrix, and from `right` to `end` one of the right sides.
void eliminate(double** rows, int64_t size, int64_t right, int64_t end) {
  for (int64_t k = 0; k < size; ++k) {
    int64_t best = k;
    double largest = 0;
    for (int64_t i = k; i < size; ++i) {
      const double candidate = std::abs(rows[i][k]);
      best = candidate > largest ? i : best, largest = std::max(largest, candidate);
    }
    std::swap(rows[k], rows[best]);
    const double inverse = 1 / rows[k][k];
    if (!std::isfinite(inverse)) throw BadData{};
    // Whole vectors also change some elements below the diagonal, which are not read again.
    for (int64_t i = k + 1; i < size; ++i) {
      subtract_multiple(rows[i][k] * inverse, rows[k], rows[i], (k + 1) / kWidth * kWidth, end);
    }
  }
  for (int64_t k = size - 1; k >= 0; --k) {
    for (int64_t j = right; j < end; j += kWidth)
      store(rows[k] + j, load(rows[k] + j) / rows[k][k]);
    for (int64_t i = 0; i < k; ++i) subtract_multiple(rows[i][k], rows[k], rows[i], right, end);
  }
}

// Without a second input, the right sides are the identity.
void solve(const Call& call) {
  const Array& out = call.outputs[0];
  const int64_t size = out.shape[out.rank() - 2], count = out.shape.back();
  Dims shape = out.shape;
  shape[out.rank() - 1] = size;
  const Array a = contiguous_as(call.inputs[0].broadcast_to(shape), DType::kFloat64);
  const Array b = call.inputs.size() > 1
                      ? contiguous_as(call.inputs[1].broadcast_to(out.shape), DType::kFloat64)
                      : Array{};
  const Array x = out.dtype == DType::kFloat64 ? out : Array::empty(out.shape, DType::kFloat64);
  const int64_t right = round_up(size, kWidth), end = right + round_up(count, kWidth);
  parallel_for(out.numel() / (size * count), 2 * kMemoryGrain / (size * size * end),
               [&](int64_t system, int64_t last) {
                 const Scratch<double> memory(size * end);
                 double* rows[kLargestSystem];
                 for (; system < last; ++system) {
                   std::fill_n(memory.data(), size * end, 0.0);
                   for (int64_t i = 0, row = system * size; i < size; ++i, ++row) {
                     rows[i] = memory.data() + i * end;
                     std::copy_n(a.data<double>() + row * size, size, rows[i]);
                     b ? void(std::copy_n(b.data<double>() + row * count, count, rows[i] + right))
                       : void(rows[i][right + i] = 1);
                   }
                   eliminate(rows, size, right, end);
                   for (int64_t i = 0; i < size; ++i) {
                     std::copy_n(rows[i] + right, count,
                                 x.data<double>() + (system * size + i) * count);
                   }
                 }
               });
  if (x.dtype != out.dtype) cast(x, out);
}

bool is_small(const Call& call) {
  return Floats::all_operands(call) && !is_half(call.outputs[0].dtype) &&
         call.inputs[0].shape.back() <= kLargestSystem &&
         call.outputs[0].shape.back() <= kMostRightSides;
}

const Registration kRegistrations[] = {{"solve", {solve, is_small}}, {"inv", {solve, is_small}}};

}  // namespace
}  // namespace sampan
