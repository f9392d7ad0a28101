// A leaky ReLU, with its gradient and that one's. docs/custom-ops.md uses it.
#include "paddle/extension.h"

// Scales `values` by `slope` where `x` is negative.
paddle::Tensor Gate(const paddle::Tensor& x, const paddle::Tensor& values, float slope) {
  auto out = paddle::empty_like(values);
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "leaky", ([&] {
                               const data_t *sign = x.data<data_t>(),
                                            *source = values.data<data_t>();
                               data_t* target = out.data<data_t>();
                               for (int64_t i = 0, n = x.numel(); i < n; ++i)
                                 target[i] = source[i] * (sign[i] < 0 ? slope : 1);
                             }));
  return out;
}

std::vector<paddle::Tensor> Forward(const paddle::Tensor& x, float slope) {
  PD_CHECK(slope >= 0, "The slope is ", slope, ", but must not be negative.");
  return {Gate(x, x, slope)};
}

std::vector<paddle::Tensor> Backward(const paddle::Tensor& x, const paddle::Tensor& grad,
                                     float slope) {
  return {Gate(x, grad, slope)};
}

PD_BUILD_OP(leaky)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"slope: float"})
    .SetKernelFn(PD_KERNEL(Forward));

PD_BUILD_GRAD_OP(leaky)
    .Inputs({"X", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .Attrs({"slope: float"})
    .SetKernelFn(PD_KERNEL(Backward));

PD_BUILD_DOUBLE_GRAD_OP(leaky)
    .Inputs({"X", paddle::Grad(paddle::Grad("X"))})
    .Outputs({paddle::Grad(paddle::Grad("Out"))})
    .Attrs({"slope: float"})
    .SetKernelFn(PD_KERNEL(Backward));
