// Layer and batch norm, with a block for each group. The data is [outer, groups, inner]. Layer norm
// has a weight for each inner place, and batch norm one for each group.
#include "common.h"

struct Layout {
  Index outer, groups, inner;
  __device__ Index members() const { return outer * inner; }
  __device__ Index at(Index group, Index member) const {
    return (member / inner * groups + group) * inner + member % inner;
  }
};

// The rows of `moments` are the means, what rounding took from them, and the variances.
__device__ float inverse_spread(const float* moments, Index groups, Index group, float epsilon) {
  return 1 / sqrtf(moments[2 * groups + group] + epsilon);
}

__device__ float standardized(float x, const float* moments, Index groups, Index group,
                              float epsilon) {
  return (x - moments[group] - moments[groups + group]) *
         inverse_spread(moments, groups, group, epsilon);
}

KERNEL normalize(const float* x, const float* weight, const float* bias, float* y, float* moments,
                 Index outer, Index groups, Index inner, Index by_group, float epsilon) {
  const Layout layout{outer, groups, inner};
  const Index count = layout.members();
  FOR_GROUP(group, groups) {
    float sum = 0, rest = 0, squares = 0;
    FOR_MEMBER(i, count) sum += x[layout.at(group, i)];
    const float mean = block_sum(sum) / count;
    FOR_MEMBER(i, count) rest += x[layout.at(group, i)] - mean;
    rest = block_sum(rest) / count;
    FOR_MEMBER(i, count) {
      const float centred = x[layout.at(group, i)] - mean - rest;
      squares += centred * centred;
    }
    const float variance = block_sum(squares) / count, scale = 1 / sqrtf(variance + epsilon);
    if (threadIdx.x == 0) {
      moments[group] = mean, moments[groups + group] = rest, moments[2 * groups + group] = variance;
    }
    FOR_MEMBER(i, count) {
      const Index at = layout.at(group, i), own = by_group ? group : i;
      y[at] = (x[at] - mean - rest) * scale * weight[own] + bias[own];
    }
  }
}

KERNEL normalize_grad(const float* dy, const float* x, const float* weight, const float* moments,
                      float* dx, float* dweight, float* dbias, Index outer, Index groups,
                      Index inner, Index by_group, float epsilon) {
  const Layout layout{outer, groups, inner};
  const Index count = layout.members();
  FOR_GROUP(group, groups) {
    // A group's own weight is applied last, so that the sums are the parameters' gradients.
    const auto grad = [&](Index i) { return dy[layout.at(group, i)] * (by_group ? 1 : weight[i]); };
    const auto y = [&](Index i) {
      return standardized(x[layout.at(group, i)], moments, groups, group, epsilon);
    };
    float sum = 0, product = 0;
    FOR_MEMBER(i, count) sum += grad(i), product += grad(i) * y(i);
    sum = block_sum(sum), product = block_sum(product);
    if (by_group && threadIdx.x == 0) dweight[group] = product, dbias[group] = sum;
    const float scale =
        inverse_spread(moments, groups, group, epsilon) * (by_group ? weight[group] : 1);
    FOR_MEMBER(i, count)
    dx[layout.at(group, i)] = scale * (grad(i) - (sum + y(i) * product) / count);
  }
}

KERNEL layer_norm_parameters_grad(const float* dy, const float* x, const float* moments,
                                  float* dweight, float* dbias, Index rows, Index size,
                                  float epsilon) {
  FOR_GROUP(column, size) {
    float sum = 0, product = 0;
    FOR_MEMBER(row, rows) {
      const Index at = row * size + column;
      sum += dy[at], product += dy[at] * standardized(x[at], moments, rows, row, epsilon);
    }
    sum = block_sum(sum), product = block_sum(product);
    if (threadIdx.x == 0) dweight[column] = product, dbias[column] = sum;
  }
}
