#include "cpu/gemm/zero_rows.h"

#include <span>
#include <vector>

#include "cpu/gemm/gemm.h"
#include "cpu/gemm/slices.h"

namespace sampan {
namespace {

constexpr int64_t kSamples = 32;
// Copying an element costs about as much as this many multiply-adds.
constexpr int64_t kCopyCost = 2 * kLanes;

bool is_zero_row(const Matrix& x, int64_t i) { return is_zero(x.block(i, 0, 1, x.columns)); }

// Whether enough rows are zero to repay copying the others, when each is multiplied by `width`
// columns. A sample decides, so that dense operands lose next to nothing.
bool has_many_zero_rows(const Matrix& x, int64_t width) {
  const int64_t saving = x.columns * width, cost = kCopyCost * (x.columns + width);
  if (x.column_stride != 1 || x.rows < 2 * kSamples || saving < 2 * cost) return false;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    // Steps of the golden ratio fall in with no sequence's length.
    zeros += is_zero_row(x, (i * 40503 % 65536) * x.rows / 65536);
  }
  return zeros * saving > (kSamples - zeros) * cost;
}

void for_each_row(int64_t rows, int64_t length, const auto& body) {
  parallel_for(rows, kMemoryGrain / length, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i);
  });
}

// The numbers of the rows for which `is_skipped` is false, and of the others.
std::array<std::vector<int64_t>, 2> partition(const Matrix& x, const auto& is_skipped) {
  const Scratch<bool> flags(x.rows);
  for_each_row(x.rows, x.columns, [&](int64_t i) { flags[i] = is_skipped(i); });
  std::array<std::vector<int64_t>, 2> rows;
  for (int64_t i = 0; i < x.rows; ++i) rows[flags[i]].push_back(i);
  return rows;
}

// Calls `step(part)` on parts of `rows` whose copies, of `length` floats each, take little memory.
void for_each_part(std::span<const int64_t> rows, int64_t length, const auto& step) {
  const int64_t count = std::ssize(rows);
  const int64_t size = piece_size(count, std::max<int64_t>((2 << 20) / length, 256));
  for (int64_t i = 0; i < count; i += size) step(rows.subspan(i, std::min(size, count - i)));
}

Matrix gather(const Matrix& x, std::span<const int64_t> rows, const Scratch<>& target) {
  for_each_row(std::ssize(rows), x.columns,
               [&](int64_t i) { std::copy_n(x.row(rows[i]), x.columns, &target[i * x.columns]); });
  return {target.data(), std::ssize(rows), x.columns, x.columns};
}

// An input's gradient. The zero rows of `a` have one result, so only the first is multiplied.
void skip_results(const Matrix& a, const Matrix& b, float* out) {
  auto rows = partition(a, [&](int64_t i) { return is_zero_row(a, i); });
  std::vector<int64_t>&kept = rows[0], &skipped = rows[1];
  const int64_t n = b.columns;
  if (!skipped.empty()) kept.push_back(skipped[0]);
  for_each_part(kept, a.columns + n, [&](std::span<const int64_t> part) {
    const Scratch<> left(part.size() * a.columns), result(part.size() * n);
    gemm(gather(a, part, left), b, {result.data(), n});
    for_each_row(std::ssize(part), n,
                 [&](int64_t i) { std::copy_n(&result[i * n], n, out + part[i] * n); });
  });
  for_each_row(std::ssize(skipped) - 1, n,
               [&](int64_t i) { std::copy_n(out + skipped[0] * n, n, out + skipped[i + 1] * n); });
}

// A weight's gradient, `x` transposed times `y`. A zero row adds nothing if its partner is finite.
void skip_terms(const Matrix& x, const Matrix& y, float* out) {
  const auto cancels = [](const Matrix& zeros, const Matrix& other, int64_t i) {
    return is_zero_row(zeros, i) && is_finite(other.block(i, 0, 1, other.columns));
  };
  const auto rows = partition(x, [&](int64_t i) { return cancels(y, x, i) || cancels(x, y, i); });
  if (rows[0].empty()) std::fill_n(out, x.columns * y.columns, 0.0f);
  Product c{out, y.columns};
  for_each_part(rows[0], x.columns + y.columns, [&](std::span<const int64_t> part) {
    const Scratch<> left(part.size() * x.columns), right(part.size() * y.columns);
    gemm(gather(x, part, left).transposed(), gather(y, part, right), c);
    c = c.accumulating();
  });
}

}  // namespace

void gemm_skipping_zero_rows(const Matrix& a, const Matrix& b, float* out) {
  if (has_many_zero_rows(a, b.columns)) return skip_results(a, b, out);
  if (const Matrix x = a.transposed(); x.column_stride == 1 && b.column_stride == 1) {
    if (has_many_zero_rows(b, x.columns) || has_many_zero_rows(x, b.columns)) {
      return skip_terms(x, b, out);
    }
  }
  gemm(a, b, {out, b.columns});
}

}  // namespace sampan
