// The SwiGLU gate, silu(x) * y.
#include "cpu/elementwise/map.h"
#include "cpu/simd/vector_math.h"

namespace sampan {
namespace {

constexpr auto swiglu_grad = [](Vec grad, Vec x, Vec y) {
  const Vec gate = sigmoid(x);
  return grad * y * gate * (1 + x * (1 - gate));
};

const Registration kRegistrations[] = {
    {"swiglu", transcendental<2, Float32>([](Vec x, Vec y) { return x * sigmoid(x) * y; })},
    {"swiglu_grad", transcendental<3, Float32>(swiglu_grad)},
};

}  // namespace
}  // namespace sampan
