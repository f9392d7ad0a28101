// The LU factors with partial pivoting, a panel of columns at a time.
#include <cmath>
#include <numeric>

#include "cpu/copy.h"
#include "cpu/dtypes.h"
#include "cpu/ids.h"
#include "cpu/linalg/subtract_rows.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kPanel = 32;

// The row from `k` on with the largest element in column `k`, or the first with NaN.
template <class T>
int64_t find_pivot(const T* a, int64_t m, int64_t n, int64_t k) {
  int64_t best = k;
  T largest = std::abs(a[k * n + k]);
  for (int64_t i = k + 1; i < m && largest == largest; ++i) {
    const T candidate = std::abs(a[i * n + k]);
    if (!(candidate <= largest)) best = i, largest = candidate;
  }
  return best;
}

template <class T>
void factor(T* a, int64_t m, int64_t n, bool pivots, int32_t* swaps) {
  for (int64_t first = 0; first < std::min(m, n); first += kPanel) {
    const int64_t last = std::min({first + kPanel, m, n});
    for (int64_t k = first; k < last; ++k) {
      const int64_t best = pivots ? find_pivot(a, m, n, k) : k;
      swaps[k] = static_cast<int32_t>(best + 1);
      T* const head = a + k * n;
      if (best != k) std::swap_ranges(head, head + n, a + best * n);
      const T divisor = head[k] == 0 ? 1 : head[k];
      for (T* row = head + n; row < a + m * n; row += n) {
        row[k] /= divisor;
        subtract_rows(row + k, head + k + 1, n, 1, row + k + 1, last - k - 1);
      }
    }
    const auto update = [&](int64_t i) {
      subtract_rows(a + i * n + first, a + first * n + last, n, std::min(i, last) - first,
                    a + i * n + last, n - last);
    };
    for (int64_t i = first + 1; i < last; ++i) update(i);
    parallel_for(m - last, kMemoryGrain / 4 / (n - last + 1), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) update(last + i);
    });
  }
}

void lu(const Call& call) {
  const Array& out = call.outputs[0];
  const int64_t m = out.shape[out.rank() - 2], n = out.shape.back(), least = std::min(m, n);
  const bool pivots = call.attributes.flag("pivot");
  copy(call.inputs[0], out);
  parallel_for(out.numel() / (m * n), 2 * kMemoryGrain / (m * n * least), [&](auto i, auto end) {
    Floats::visit(out.dtype, [&]<class T> {
      for (; i < end; ++i) {
        factor(out.data<T>() + i * m * n, m, n, pivots,
               call.outputs[1].data<int32_t>() + i * least);
      }
    });
  });
}

bool accepts(const Call& call) {
  return Floats::first_input(call) && !is_half(call.inputs[0].dtype);
}

// The matrices that undo the swaps.
void permutation(const Call& call) {
  const Ids swaps(call.inputs[0]);
  const Array& out = call.outputs[0];
  const int64_t size = out.shape.back(), steps = call.inputs[0].shape.back();
  const Scratch<int64_t> order(size);
  fill_zero(out);
  for (int64_t matrix = 0; matrix < swaps.size() / steps; ++matrix) {
    std::iota(order.data(), order.data() + size, 0);
    for (int64_t k = 0; k < steps; ++k) {
      const int64_t other = swaps[matrix * steps + k];
      if (other < 1 || other > size) throw BadData{};
      std::swap(order[k], order[other - 1]);
    }
    for (int64_t j = 0; j < size; ++j)
      out.data<uint8_t>()[(matrix * size + order[j]) * size + j] = 1;
  }
}

bool holds_swaps(const Call& call) {
  const Array& swaps = call.inputs[0];
  return Ids::accepts(swaps) && swaps.rank() > 0 &&
         swaps.shape.back() <= call.outputs[0].shape.back();
}

const Registration kRegistrations[] = {
    {"lu", {lu, accepts}},
    {"permutation", {permutation, holds_swaps}},
};

}  // namespace
}  // namespace sampan
