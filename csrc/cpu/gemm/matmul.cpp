// The kernels of matmul and linear.
#include "cpu/batch.h"
#include "cpu/copy.h"
#include "cpu/gemm/as_rows.h"
#include "cpu/gemm/gemm.h"
#include "cpu/gemm/zero_rows.h"
#include "runtime/kernel.h"

namespace sampan {
namespace {

// The matrix in the last two axes. A vector is one row.
Matrix last_matrix(const Array& x) {
  const int last = x.rank() - 1;
  if (last == 0) return {x.data(), 1, x.shape[0], 0, x.strides[0]};
  Matrix matrix{x.data(), x.shape[last - 1], x.shape[last], x.strides[last - 1], x.strides[last]};
  matrix.memo = x.storage->memo.get();
  return matrix;
}

inline void multiply_tiny(const Matrix& a, const Matrix& b, float* out) {
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j < b.columns; ++j) {
      float sum = 0;
      for (int64_t k = 0; k < a.columns; ++k)
        sum += a.row(i)[a.column_offset(k)] * b.row(k)[b.column_offset(j)];
      *out++ = sum;
    }
  }
}

void matmul(const Call& call) {
  const Array &y = call.inputs[1], &out = call.outputs[0];
  const bool transposes_x = call.attributes.flag("transpose_x") && call.inputs[0].rank() > 1;
  const bool transposes_y = call.attributes.flag("transpose_y") || y.rank() == 1;
  const Array x = y.rank() <= 2 && !transposes_x ? as_rows(call.inputs[0]) : call.inputs[0];
  const Matrix a = transposes_x ? last_matrix(x).transposed() : last_matrix(x);
  const Matrix b = transposes_y ? last_matrix(y).transposed() : last_matrix(y);

  Dims batch;
  while (batch.size() < std::max(x.rank(), y.rank()) - 2) batch.push_back(out.shape[batch.size()]);
  if (batch.size() == 0) return gemm_skipping_zero_rows(a, b, out.data());
  const auto operands = [&](int64_t index) {
    GemmOperands each{a, b, {out.data() + index * a.rows * b.columns, b.columns}};
    each.a.data += batch_offset(x, batch, index);
    each.b.data += batch_offset(y, batch, index);
    return each;
  };
  if (a.rows * a.columns * b.columns > kTinyProduct) return gemm_batch(batch.product(), operands);
  parallel_for(batch.product(), kProductGrain / 512, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const GemmOperands each = operands(index);
      multiply_tiny(each.a, each.b, each.c.data);
    }
  });
}

void linear(const Call& call, const Epilogue* epilogue) {
  const Array x = as_rows(call.inputs[0]), bias = contiguous(call.inputs[2]);
  const Array &weight = call.inputs[1], &out = call.outputs[0];
  const int64_t width = weight.shape[1];
  Product product{out.data(), width, {bias.data()}, epilogue};
  if (bias && bias.numel() == out.numel()) {
    product.addend.row_stride = width;
  } else if (bias && (bias.numel() != width || bias.rank() == 0 || bias.shape.back() != width)) {
    copy(bias, out);
    product = product.accumulating();
  }
  gemm(last_matrix(x), last_matrix(weight), product);
}

void activated_linear(const Call& call) {
  const Epilogue epilogue(call.attributes.text("activation"), nullptr);
  linear(call, &epilogue);
}

const Registration kRegistrations[] = {
    {"matmul", {matmul, all_float32}},
    {"linear", {[](const Call& call) { linear(call, nullptr); }, all_float32}},
    {"activated_linear", {activated_linear, all_float32}},
};

}  // namespace
}  // namespace sampan
