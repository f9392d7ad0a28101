// The kernels of matmul and linear for float16 and bfloat16.
//
// Sums are float32, and are rounded once. The right operand, which is the large one in a language
// model, is widened in registers or as it is packed, so memory delivers half of float32's bytes.
#include "cpu/cast.h"
#include "cpu/gemm/as_rows.h"
#include "cpu/gemm/bfloat16/product.h"
#include "cpu/gemm/half_gemv.h"
#include "cpu/gemm/pack.h"
#include "cpu/half/registers.h"

namespace sampan {
namespace {

// Up to this many rows, widening the right operand again for every few costs less than packing it.
constexpr int64_t kThin = 8;
// From this many rows, the tile unit repays a float32 copy of a float16 right operand.
constexpr int64_t kTileUnitRows = 64;
// Bounds the rounding error of long sums.
constexpr int64_t kSlice = 512 * kLanes;

template <class T>
void pack_rows(const Rows<T> b, const BlockRange block, float* panels) {
  const int64_t whole = block.width / kTileColumns * kTileColumns;
  for (int64_t top = 0; top < block.depth; top += kGroup) {
    const int64_t bottom = std::min(top + kGroup, block.depth);
    const auto widen = [&](int64_t left, int64_t width) __attribute__((always_inline)) {
      for (int64_t k = top; k < bottom; ++k) {
        const T* source = b.row(block.top + k) + block.left + left;
        __builtin_prefetch(source + 2 * kGroup * b.row_stride);
        for_each_vector(width, [&](int64_t j, auto lanes) __attribute__((always_inline)) {
          store(panels + left * block.depth + k * kTileColumns + j, load(source + j, lanes));
        });
      }
    };
    for (int64_t left = 0; left < whole; left += kTileColumns) widen(left, kTileColumns);
    widen(whole, block.width - whole);
  }
}

template <class T>
void multiply_by_row_major(const Matrix& a, const Rows<T> b, float* sums) {
  if (a.rows > kThin) {
    const auto pack = [&](const BlockRange& block, float* panels) { pack_rows(b, block, panels); };
    return gemm(a, b.columns, pack, {sums, b.columns});
  }
  const int64_t panels = ceil_div(b.columns, kTileColumns);
  parallel_shares(panels, kProductGrain / 8 / kTileColumns / b.rows, [&](auto begin, auto end) {
    const int64_t left = begin * kTileColumns, right = std::min(end * kTileColumns, b.columns);
    for (int64_t i = 0; i < a.rows; ++i) std::fill_n(sums + i * b.columns + left, right - left, 0);
    for (int64_t top = 0; top < b.rows; top += kGroup) {
      const int64_t depth = std::min<int64_t>(kGroup, b.rows - top);
      const Rows<T> part{b.row(top) + left, depth, right - left, b.row_stride};
      for_each_band(a.rows, [&]<int kRows>(int64_t i) {
        add_scaled_rows<kRows>(a.block(i, top, kRows, depth), part, sums + i * b.columns + left,
                               b.columns);
      });
    }
  });
}

// The rows of `b` are the columns of the right operand.
template <class T>
void multiply_by_column_major(const Matrix& a, const Rows<T> b, float* sums) {
  if (a.rows > kThin) {
    const auto pack = [&](const BlockRange& block, float* panels) {
      pack_columns(block, panels, [&](int64_t column, float* target) {
        const T* source = b.row(column) + block.top;
        for_each_vector(block.depth, [&](int64_t k, auto lanes) __attribute__((always_inline)) {
          __builtin_prefetch(source + k + kTileColumns * b.row_stride, 0, 2);
          store(target + k, load(source + k, lanes));
        });
      });
    };
    return gemm(a, b.rows, pack, {sums, b.rows});
  }
  parallel_for(b.rows, kProductGrain / 8 / b.columns, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < a.rows; ++i) std::fill_n(sums + i * b.rows + begin, end - begin, 0);
    // Memory delivers a few long streams faster than many short ones.
    const int64_t spacing = ceil_div(end - begin, kGroup);
    for (int64_t start = 0; start < b.columns; start += kSlice) {
      const int64_t depth = std::min(kSlice, b.columns - start);
      const Rows<T> part{b.row(begin) + start, end - begin, depth, b.row_stride};
      for (int64_t first = 0; first < spacing; ++first) {
        for_each_band(a.rows, [&]<int kRows>(int64_t i) {
          add_dots<kRows>(a.block(i, start, kRows, depth), part, first, spacing,
                          sums + i * b.rows + begin, b.rows);
        });
      }
    }
  });
}

// The last two axes of `y` are a matrix with a stride of 1.
template <class T>
void multiply(const Matrix& a, const Array& y, float* sums) {
  const int64_t columns = y.shape.back(), row_stride = y.strides[y.rank() - 2];
  const T* data = y.data<T>();
  // The stride of a single column means nothing.
  if (columns == 1 ? row_stride != 1 : y.strides.back() == 1) {
    return multiply_by_row_major<T>(a, {data, a.columns, columns, row_stride}, sums);
  }
  multiply_by_column_major<T>(a, {data, columns, a.columns, y.strides.back()}, sums);
}

Array transposed(const Array& x) { return x.swapped(x.rank() - 2, x.rank() - 1); }
int64_t rows_of(const Array& x) { return x.shape[x.rank() - 2]; }

Dims matrices(Dims batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

// Where the matrix at `index` lies, in an array that is broadcast to `batch`.
int64_t batch_offset(const Array& x, const Dims& batch, int64_t index) {
  int64_t offset = 0;
  for (int axis = batch.size() - 1; axis >= 0; index /= batch[axis--]) {
    offset += index % batch[axis] * x.strides[axis];
  }
  return offset;
}

// Returns the float32 results of `multiply_at(a, b, sums)` for each pair of matrices.
Array for_each_product(const Array& x, const Array& y, const Dims& batch, const auto& multiply_at) {
  const int64_t m = rows_of(x), depth = rows_of(y), n = y.shape.back();
  const Array a = x.broadcast_to(matrices(batch, m, depth));
  const Array b = y.broadcast_to(matrices(batch, depth, n));
  const Array sums = Array::empty(matrices(batch, m, n));
  parallel_for(batch.product(), kProductGrain / ((m + 8) * depth * n), [&](auto begin, auto end) {
    for (int64_t index = begin; index < end; ++index) {
      multiply_at(a.shifted(batch_offset(a, batch, index)),
                  b.shifted(batch_offset(b, batch, index)), sums.data() + index * m * n);
    }
  });
  return sums;
}

template <class T>
[[gnu::flatten]] float dot(const T* x, const T* y, int64_t length) {
  float total = 0;
  for (int64_t start = 0; start < length; start += kSlice) {
    Vec sum = {}, other = {};
    for_each_part<T>(std::min(kSlice, length - start), [&](int64_t i, auto lanes) {
      // Two sums take turns, so that neither waits for itself.
      sum = std::exchange(other,
                          sum + load_wide(x + start + i, lanes) * load_wide(y + start + i, lanes));
    });
    total += sum_lanes(sum + other);
  }
  return total;
}

// Returns the float32 products of matrices whose leading axes broadcast to `batch`.
Array product(const Array& x, const Array& y, const Dims& batch) {
  const int64_t m = rows_of(x), depth = rows_of(y), n = y.shape.back();
  if (n <= kThin && m > n) return transposed(product(transposed(y), transposed(x), batch));

  const int down = batch.size(), across = down + 1;
  if (m * n == 1 && x.strides.back() == 1 && transposed(y).strides.back() == 1) {
    return for_each_product(x, y, batch, [&](const Array& a, const Array& b, float* sum) {
      *sum = y.dtype == DType::kFloat16 ? dot(a.data<Float16>(), b.data<Float16>(), depth)
                                        : dot(a.data<BFloat16>(), b.data<BFloat16>(), depth);
    });
  }
  if constexpr (bfloat16::kIsBuilt) {
    if (y.dtype == DType::kBFloat16 && m > kThin && bfloat16::suits(m, depth, n)) {
      return for_each_product(x, y, batch, [&](const Array& a, const Array& b, float* sums) {
        bfloat16::multiply({a.data<BFloat16>(), m, a.strides[down], a.strides[across]},
                           {b.data<BFloat16>(), n, b.strides[across], b.strides[down]}, depth,
                           sums);
      });
    }
  }
  // A transposed left operand stays so, since the product reads it at any strides.
  const bool is_transposed = m > kThin && !x.is_contiguous() && transposed(x).is_contiguous();
  const Array wide = is_transposed ? transposed(contiguous_as(transposed(x), DType::kFloat32))
                                   : contiguous_as(x, DType::kFloat32);
  const bool has_unit_stride = y.strides.back() == 1 || transposed(y).strides.back() == 1;
  const bool is_copied = uses_tile_unit() && m >= kTileUnitRows;
  const Array right = is_copied         ? contiguous_as(y, DType::kFloat32)
                      : has_unit_stride ? y
                                        : clone(y);
  return for_each_product(wide, right, batch, [&](const Array& a, const Array& b, float* sums) {
    const Matrix left{a.data(), m, depth, a.strides[down], is_transposed ? a.strides[across] : 1};
    if (is_copied) return gemm(left, {b.data(), depth, n, n}, {sums, n});
    (y.dtype == DType::kFloat16 ? multiply<Float16> : multiply<BFloat16>)(left, b, sums);
  });
}

void matmul(const Call& call) {
  Array x = call.inputs[0], y = call.inputs[1];
  if (x.rank() > 1 && call.attributes.flag("transpose_x")) x = transposed(x);
  if (x.rank() == 1 || (x.rank() > 2 && y.rank() <= 2)) x = as_rows(x);
  if (y.rank() == 1 || call.attributes.flag("transpose_y")) {
    y = transposed(y.rank() == 1 ? as_rows(y) : y);
  }
  Dims batch;
  while (batch.size() < std::max(x.rank(), y.rank()) - 2) {
    batch.push_back(call.outputs[0].shape[batch.size()]);
  }
  if (rows_of(y) == 1) {
    // An outer product has no sums to keep in float32. They would start from a positive zero.
    const Array out = *call.outputs[0].reshaped(matrices(batch, rows_of(x), y.shape.back()));
    return map<2>(std::array{x, y}, out, [](Vec a, Vec b) { return a * b + 0.0f; });
  }
  cast(product(x, y, batch), call.outputs[0]);
}

void linear(const Call& call) {
  const Array sums = contiguous(product(as_rows(call.inputs[0]), call.inputs[1], {}));
  if (call.inputs[2]) {
    const Array total = *sums.reshaped(call.outputs[0].shape);
    const Array terms[] = {total, contiguous_as(call.inputs[2], DType::kFloat32)};
    map<2>(terms, total, [](Vec a, Vec b) { return a + b; });
  }
  cast(sums, call.outputs[0]);
}

bool all_one_half_type(const Call& call) {
  const DType dtype = call.outputs[0].dtype;
  return is_half(dtype) && call.inputs[0].dtype == dtype && call.inputs[1].dtype == dtype;
}

// A batch of tiny products is quicker on float32's plain loop, even with the conversions.
bool is_worth_tiles(const Call& call) {
  const Array &x = call.inputs[0], &y = call.inputs[1], &out = call.outputs[0];
  if (!all_one_half_type(call)) return false;
  if (x.rank() < 3 || y.rank() < 3) return true;
  const int64_t depth = x.shape[x.rank() - 1 - call.attributes.flag("transpose_x")];
  return depth * out.shape.product(out.rank() - 2, out.rank()) > kTinyProduct;
}

const Registration kRegistrations[] = {
    {"matmul", {matmul, is_worth_tiles}},
    {"linear", {linear, all_one_half_type}},
};

}  // namespace
}  // namespace sampan
