// The ops that can be links of an elementwise chain, from which `_chains.py` writes a kernel.
#pragma once

#include "common.h"

#define LINK(name, expression, ...) \
  __device__ inline float link_##name(__VA_ARGS__) { return expression; }

LINK(abs, fabsf(x), float x)
LINK(add, x + y, float x, float y)
LINK(divide, x / y, float x, float y)
LINK(erf, erff(x), float x)
LINK(exp, expf(x), float x)
LINK(expm1, expm1f(x), float x)
LINK(hardswish, x* smaller(larger(x + 3, 0), 6) / 6, float x)
LINK(hardswish_grad, x <= -3 ? 0 : x >= 3 ? grad : grad * (x / 3 + 0.5f), float grad, float x)
LINK(log, logf(x), float x)
LINK(log1p, log1pf(x), float x)
LINK(logaddexp, x == y ? x + logf(2) : larger(x, y) + log1pf(expf(-fabsf(x - y))), float x, float y)
LINK(maximum, larger(x, y), float x, float y)
LINK(minimum, smaller(x, y), float x, float y)
LINK(multiply, x* y, float x, float y)
LINK(neg, -x, float x)
LINK(reciprocal, 1 / x, float x)
LINK(relu, larger(x, 0), float x)
LINK(relu_grad, y > 0 ? grad : 0, float grad, float y)
LINK(rsqrt, 1 / sqrtf(x), float x)
LINK(scale, x* factor + bias, float x, float factor, float bias)
LINK(sigmoid, 1 / (1 + expf(-x)), float x)
LINK(sigmoid_grad, grad * y * (1 - y), float grad, float y)
LINK(sign, x > 0 ? 1 : x < 0 ? -1 : x, float x)
LINK(silu, x* link_sigmoid(x), float x)
LINK(silu_grad, grad* link_sigmoid(x) * (1 + x * link_sigmoid(-x)), float grad, float x)
LINK(sqrt, sqrtf(x), float x)
LINK(square, x* x, float x)
LINK(subtract, x - y, float x, float y)
LINK(tanh, tanhf(x), float x)
LINK(tanh_grad, grad * (1 - y * y), float grad, float y)

// Sizes or strides.
template <int kRank>
struct Numbers {
  Index of[kRank];
};

// Returns the offset of element `i` of `shape` under `strides`, which are 0 where it is broadcast.
template <int kRank>
__device__ Index offset_of(Index i, const Numbers<kRank>& shape, const Numbers<kRank>& strides) {
  Index offset = 0;
  for (int axis = kRank - 1; axis >= 0; --axis) {
    offset += i % shape.of[axis] * strides.of[axis], i /= shape.of[axis];
  }
  return offset;
}
