// The ops that can be links of an elementwise chain, from which `_chains.py` writes a kernel.
#pragma once

#include "common.h"

#define LINK(name, expression, ...) \
  __device__ inline float link_##name(__VA_ARGS__) { return expression; }

LINK(abs, fabsf(x), float x)
LINK(abs_grad, x > 0 ? grad : x < 0 ? -grad : grad * fabsf(x), float grad, float x)
LINK(acos, acosf(x), float x)
LINK(acosh, acoshf(x), float x)
LINK(add, x + y, float x, float y)
LINK(asin, asinf(x), float x)
LINK(asin_grad, grad / sqrtf((1 - x) * (1 + x)), float grad, float x)
LINK(asinh, asinhf(x), float x)
LINK(atan, atanf(x), float x)
LINK(atan2, atan2f(x, y), float x, float y)
LINK(atan2_grad, grad / (x * x + y * y == 0 ? 1 : x * x + y * y) * y, float grad, float x, float y)
LINK(atan_grad, grad / (x * x + 1), float grad, float x)
LINK(atanh, atanhf(x), float x)
LINK(binary_cross_entropy_grad, grad*(x - y) / larger(x * (1 - x), 1e-12f), float grad, float x,
     float y)
LINK(ceil, ceilf(x), float x)
LINK(copysign, copysignf(x, y), float x, float y)
LINK(cos, cosf(x), float x)
LINK(cos_grad, -grad* sinf(x), float grad, float x)
LINK(cosh, coshf(x), float x)
LINK(divide, x / y, float x, float y)
LINK(divide_grad, -grad*(x / y / y), float grad, float x, float y)
LINK(erf, erff(x), float x)
LINK(erf_grad, 1.1283792f * grad * expf(-x * x), float grad, float x)
LINK(erfinv, erfinvf(x), float x)
LINK(exp, expf(x), float x)
LINK(expm1, expm1f(x), float x)
LINK(floor, floorf(x), float x)
LINK(hardswish, x* smaller(larger(x + 3, 0), 6) / 6, float x)
LINK(hardswish_grad, x <= -3 ? 0 : x >= 3 ? grad : grad * (x / 3 + 0.5f), float grad, float x)
LINK(hypot, hypotf(x, y), float x, float y)
LINK(lgamma, lgammaf(x), float x)
LINK(log, logf(x), float x)
LINK(log10, log10f(x), float x)
LINK(log1p, log1pf(x), float x)
LINK(log1p_grad, grad / (x + 1), float grad, float x)
LINK(log2, log2f(x), float x)
LINK(logaddexp, x == y ? x + logf(2) : larger(x, y) + log1pf(expf(-fabsf(x - y))), float x, float y)
LINK(logsumexp_grad, grad* expf(x - y), float grad, float x, float y)
LINK(maximum, larger(x, y), float x, float y)
LINK(maximum_grad, x > y ? grad : x == y ? grad / 2 : 0, float grad, float x, float y)
LINK(minimum, smaller(x, y), float x, float y)
LINK(mish, x* tanhf(link_logaddexp(x, 0)), float x)
LINK(mish_grad,
     grad*(tanhf(link_logaddexp(x, 0)) +
           x / (1 + expf(-x)) * (1 - powf(tanhf(link_logaddexp(x, 0)), 2))),
     float grad, float x)
LINK(multiply, x* y, float x, float y)
LINK(neg, -x, float x)
LINK(pow, powf(x, y), float x, float y)
LINK(pow_grad, grad * y * powf(x, x == 0 && y == 0 ? 0 : y - 1), float grad, float x, float y)
LINK(reciprocal, 1 / x, float x)
LINK(reciprocal_grad, -grad * y * y, float grad, float y)
LINK(relu, larger(x, 0), float x)
LINK(relu_grad, y > 0 ? grad : 0, float grad, float y)
LINK(rsqrt, 1 / sqrtf(x), float x)
LINK(rsqrt_grad, -0.5f * grad * y * y * y, float grad, float y)
LINK(scale, x* factor + bias, float x, float factor, float bias)
LINK(sigmoid, 1 / (1 + expf(-x)), float x)
LINK(sigmoid_cross_entropy, y == -100 ? 0 : x * ((x > 0) - y) + log1pf(expf(-fabsf(x))), float x,
     float y)
LINK(sigmoid_cross_entropy_grad,
     y == -100 ? 0 : grad * ((1 - y) * link_sigmoid(x) - y * link_sigmoid(-x)), float grad, float x,
     float y)
LINK(sigmoid_grad, grad * y * (1 - y), float grad, float y)
LINK(sign, x > 0 ? 1 : x < 0 ? -1 : x, float x)
LINK(silu, x* link_sigmoid(x), float x)
LINK(silu_grad, grad* link_sigmoid(x) * (1 + x * link_sigmoid(-x)), float grad, float x)
LINK(sin, sinf(x), float x)
LINK(sin_grad, grad* cosf(x), float grad, float x)
LINK(sinh, sinhf(x), float x)
LINK(sqrt, sqrtf(x), float x)
LINK(sqrt_grad, grad / (y + y), float grad, float y)
LINK(square, x* x, float x)
LINK(square_grad, grad*(x + x), float grad, float x)
LINK(subtract, x - y, float x, float y)
LINK(tan, tanf(x), float x)
LINK(tan_grad, grad*(y* y + 1), float grad, float y)
LINK(tanh, tanhf(x), float x)
LINK(tanh_grad, grad * (1 - y * y), float grad, float y)
LINK(trunc, truncf(x), float x)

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
