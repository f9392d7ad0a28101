// Softmax and cross-entropy along the last axis, with a block for each row.
#include "common.h"

// The log-sum-exp of a row in two terms. Adding them would round `rest` away beside large logits.
struct Total {
  float largest, rest;
  __device__ float log_share(float x) const { return x - largest - rest; }
  // Only minus infinity gets less than exp(-64) of the largest share, so logarithms stay finite.
  __device__ float share(float x) const {
    const bool is_floored = x - largest < -64 && x != -infinity();
    return expf(is_floored ? -64 - rest : log_share(x));
  }
};

__device__ Total total_of(const float* row, Index size) {
  float largest = -infinity(), sum = 0;
  FOR_MEMBER(i, size) largest = larger(largest, row[i]);
  largest = block_max(largest);
  FOR_MEMBER(i, size) sum += expf(row[i] - largest);
  return {largest, logf(block_sum(sum))};
}

KERNEL softmax(const float* x, float* y, Index rows, Index size, Index takes_log) {
  FOR_GROUP(row, rows) {
    const Total total = total_of(x + row * size, size);
    FOR_MEMBER(i, size) {
      const float score = x[row * size + i];
      y[row * size + i] = takes_log ? total.log_share(score) : total.share(score);
    }
  }
}

KERNEL cross_entropy(const float* x, const Index* labels, float* losses, float* totals,
                     Index* fault, Index rows, Index size, Index ignored) {
  FOR_GROUP(row, rows) {
    const Total total = total_of(x + row * size, size);
    if (threadIdx.x != 0) continue;
    const Index label = labels[row];
    const bool counts = label != ignored && is_in_range(label, size, fault);
    losses[row] = counts ? -total.log_share(x[row * size + label]) : 0;
    totals[row] = total.largest, totals[rows + row] = total.rest;
  }
}

KERNEL cross_entropy_grad(const float* dy, const float* x, const Index* labels, const float* totals,
                          float* dx, Index rows, Index size, Index ignored) {
  FOR_EACH(i, rows * size) {
    const Index row = i / size, label = labels[row];
    const float share = expf(Total{totals[row], totals[rows + row]}.log_share(x[i]));
    dx[i] = label == ignored ? 0 : dy[row] * (share - (i % size == label));
  }
}
