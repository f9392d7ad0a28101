// Exponentials of small matrices, in float64 and by the method of the op's body. Each stays in the
// cache from its first product to its last.
#include <cmath>

#include "cpu/cast.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kLargestMatrix = 64, kWidth = kLanesOf<double>, kRows = 4, kVectors = 2;

// Adds `a @ b` to `c`. All have `size` rows, and zeros that fill them out to `side` by `side`.
void add_product(const double* a, const double* b, double* c, int64_t size, int64_t side) {
  for (int64_t i = 0; i < size; i += kRows) {
    for (int64_t j = 0; j < size; j += kVectors * kWidth) {
      DoubleVec sums[kRows * kVectors] = {};
      for (int64_t k = 0; k < size; ++k) {
#pragma GCC unroll 8
        for (int t = 0; t < kRows * kVectors; ++t)
          sums[t] +=
              a[(i + t / kVectors) * side + k] * load(b + k * side + j + t % kVectors * kWidth);
      }
#pragma GCC unroll 8
      for (int t = 0; t < kRows * kVectors; ++t) {
        double* target = c + (i + t / kVectors) * side + j + t % kVectors * kWidth;
        store(target, load(target) + sums[t]);
      }
    }
  }
}

// How often to halve a matrix for a norm of at most 1.
int count_halvings(const double* x, int64_t size) {
  double norm = 1;
  for (int64_t i = 0; i < size; ++i) {
    double sum = 0;
    for (int64_t j = 0; j < size; ++j) sum += std::abs(x[i * size + j]);
    if (!std::isfinite(sum)) throw BadData{};
    norm = std::max(norm, sum);
  }
  return static_cast<int>(std::ceil(std::log2(norm)));
}

void exponentiate(const double* x, double* out, int64_t size, int64_t side, double* memory) {
  const int64_t area = side * side;
  const auto power = [=](int exponent) { return memory + (exponent - 1) * area; };
  double *result = power(5), *spare = power(6);
  const int halvings = count_halvings(x, size);
  const double scale = std::ldexp(1.0, -halvings);
  std::fill_n(memory, 4 * area, 0.0);
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < size; ++j) power(1)[i * side + j] = x[i * size + j] * scale;
  }
  for (int k = 2; k <= 4; ++k) add_product(power(k - 1), power(1), power(k), size, side);

  double factors[20] = {1};
  for (int k = 1; k < 20; ++k) factors[k] = factors[k - 1] / k;
  for (int first = 16; first >= 0; first -= 4, std::swap(result, spare)) {
    const double a = factors[first + 1], b = factors[first + 2], c = factors[first + 3];
    for (int64_t i = 0; i < area; i += kWidth)
      store(spare + i, a * load(power(1) + i) + b * load(power(2) + i) + c * load(power(3) + i));
    if (first < 16) add_product(power(4), result, spare, size, side);
    for (int64_t i = 0; i < size; ++i) spare[i * side + i] += factors[first];
  }
  for (int step = 0; step < halvings; ++step, std::swap(result, spare)) {
    std::fill_n(spare, area, 0.0);
    add_product(result, result, spare, size, side);
  }
  for (int64_t i = 0; i < size; ++i) std::copy_n(result + i * side, size, out + i * size);
}

void matrix_exp(const Call& call) {
  const Array x = contiguous_as(call.inputs[0], DType::kFloat64);
  const Array& out = call.outputs[0];
  const Array wide = out.dtype == x.dtype ? out : Array::empty(out.shape, x.dtype);
  const int64_t size = x.shape.back(), area = size * size;
  const int64_t side = round_up(size, std::max(kRows, kVectors * kWidth));
  parallel_for(x.numel() / area, kMemoryGrain / (size * side * side), [&](int64_t i, int64_t end) {
    const Scratch<double> memory(6 * side * side);
    for (; i < end; ++i) {
      exponentiate(x.data<double>() + i * area, wide.data<double>() + i * area, size, side,
                   memory.data());
    }
  });
  if (wide.dtype != out.dtype) cast(wide, out);
}

bool is_small(const Call& call) {
  return Floats::all_operands(call) && !is_half(call.outputs[0].dtype) &&
         call.inputs[0].shape.back() <= kLargestMatrix;
}

const Registration kRegistration{"matrix_exp", {matrix_exp, is_small}};

}  // namespace
}  // namespace sampan
