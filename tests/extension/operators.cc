// Operators that use each part of the header, rightly or wrongly.
#include "paddle/extension.h"

using paddle::DataType;
using paddle::Tensor;
using Shape = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

Tensors Settings(const Tensor& x, bool b, int i, float f, double d, int64_t l, const std::string& s,
                 const std::vector<int>& is, const std::vector<float>& fs,
                 const std::vector<int64_t>& ls, std::vector<std::string> ss) {
  const std::vector<double> seen{
      1.0 * b,         1.0 * i,          f, d, 1.0 * l, 1.0 * s.size(), 1.0 * is.at(1), fs.at(0),
      1.0 * ls.size(), 1.0 * ss.at(1)[0]};
  Tensor out(paddle::PlaceType::kCPU, {10});
  std::copy(seen.begin(), seen.end(), out.mutable_data<double>(x.place()));
  return {out};
}

PD_BUILD_OP(settings)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"b: bool", "i: int", "f: float", "d: double", "l: int64_t", "s: std::string",
            "is: std::vector<int>", "fs: std::vector<float>", "ls: std::vector<int64_t>",
            "ss: std::vector<std::string>"})
    .SetKernelFn(PD_KERNEL(Settings));

// Joins rows, and multiplies by a factor if there is one.
Tensors Join(const Tensors& parts, const paddle::optional<Tensor>& factor) {
  const Tensor joined = paddle::concat(parts);
  return {factor ? joined * factor.get() : joined, paddle::full({}, parts.size(), DataType::INT32)};
}

std::vector<Shape> JoinShapes(const std::vector<Shape>& parts, const paddle::optional<Shape>&) {
  return {{-1, parts[0][1]}, {}};
}

std::vector<DataType> JoinTypes(const std::vector<DataType>& parts,
                                const paddle::optional<DataType>&) {
  return {parts[0], DataType::INT32};
}

Tensors JoinGrad(const Tensors& parts, const paddle::optional<Tensor>& factor, const Tensor& grad) {
  Tensors grads;
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const Tensor own = grad.slice(start, start + part.shape()[0]);
    grads.push_back(factor ? own * *factor : own);
    start += part.shape()[0];
  }
  grads.push_back(factor ? paddle::sum(grad * paddle::concat(parts)) : Tensor());
  return grads;
}

PD_BUILD_OP(join)
    .Inputs({paddle::Vec("Parts"), paddle::Optional("Factor")})
    .Outputs({"Out", "Count"})
    .SetKernelFn(PD_KERNEL(Join))
    .SetInferShapeFn(PD_INFER_SHAPE(JoinShapes))
    .SetInferDtypeFn(PD_INFER_DTYPE(JoinTypes));

PD_BUILD_GRAD_OP(join)
    .Inputs({paddle::Vec("Parts"), paddle::Optional("Factor"), paddle::Grad("Out")})
    .Outputs({paddle::Grad(paddle::Vec("Parts")), paddle::Grad(paddle::Optional("Factor"))})
    .SetKernelFn(PD_KERNEL(JoinGrad));

void AddTo(Tensor& x, const Tensor& y) {
  PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(x.type(), "add_to", ([&] {
                                            for (int64_t i = 0; i < x.size(); ++i)
                                              x.data<data_t>()[i] += 2 * y.data<data_t>()[i];
                                          }));
}

Tensors AddToGrad(Tensor& grad) { return {2 * grad}; }

PD_BUILD_OP(add_to)
    .Inputs({"X", "Y"})
    .Outputs({"Out"})
    .SetInplaceMap({{"X", "Out"}})
    .SetKernelFn(PD_KERNEL(AddTo));

PD_BUILD_GRAD_OP(add_to)
    .Inputs({paddle::Grad("Out")})
    .Outputs({paddle::Grad("X"), paddle::Grad("Y")})
    .SetInplaceMap({{paddle::Grad("Out"), paddle::Grad("X")}})
    .SetKernelFn(PD_KERNEL(AddToGrad));

Tensors Faulty(const Tensor& x, const std::string& how) {
  static const Tensor kept = paddle::ones_like(x);
  if (how == "throw") PD_THROW("The cause is ", 7);
  if (how == "odd") throw 7;
  if (how == "read") x.data<double>();
  if (how == "count") return {x, x};
  if (how == "shape") return {paddle::zeros({9})};
  if (how == "dtype") return {x.cast(DataType::INT64)};
  if (how == "empty") return {Tensor()};
  if (how == "host") return {paddle::matmul(x, paddle::zeros({9}))};
  if (how == "nan") return {paddle::log(-x)};
  return {how == "kept" ? kept : x};
}

std::vector<Shape> SameShape(const Shape& x) { return {x}; }
std::vector<DataType> SameType(DataType x) { return {x}; }

PD_BUILD_OP(faulty)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"how: std::string"})
    .SetKernelFn(PD_KERNEL(Faulty))
    .SetInferShapeFn(PD_INFER_SHAPE(SameShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(SameType));
