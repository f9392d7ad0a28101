// Looks up rows of a table, and sums their gradients.
#include <algorithm>
#include <cstring>

#include "cpu/copy.h"
#include "cpu/ids.h"
#include "cpu/simd/simd.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// The row that `padding_idx` names, or one past the last if there is none.
int64_t padding_row(const Call& call, int64_t rows) {
  if (call.attributes.is_none("padding_idx")) return rows;
  return (call.attributes.integer("padding_idx") + rows) % rows;
}

int64_t checked(int64_t id, int64_t rows) {
  if (id < 0 || id >= rows) throw BadData{};
  return id;
}

void embedding(const Call& call) {
  const Ids ids(call.inputs[0]);
  const Array& table = call.inputs[1];
  const int64_t rows = table.shape[0], width = table.shape[1], padding = padding_row(call, rows);
  parallel_for(ids.size(), ceil_div(kMemoryGrain, width), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = checked(ids[i], rows);
      const float* source = table.data() + row * table.strides[0];
      float* target = call.outputs[0].data() + i * width;
      if (row == padding) {
        std::fill_n(target, width, 0.0f);
      } else if (table.strides[1] == 1) {
        std::memcpy(target, source, width * sizeof(float));
      } else {
        for (int64_t j = 0; j < width; ++j) target[j] = source[j * table.strides[1]];
      }
    }
  });
}

// Each task owns a range of rows and reads every id, so sums are in the order of the ids.
void embedding_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]);
  const Ids ids(call.inputs[1]);
  const Array& table = call.outputs[0];
  const int64_t rows = table.shape[0], width = table.shape[1], padding = padding_row(call, rows);
  const int64_t work_per_row = (table.numel() + gradient.numel()) / rows;
  parallel_shares(rows, ceil_div(kMemoryGrain, work_per_row), [&](int64_t begin, int64_t end) {
    std::fill(table.data() + begin * width, table.data() + end * width, 0.0f);
    for (int64_t i = 0; i < ids.size(); ++i) {
      const int64_t row = checked(ids[i], rows);
      if (row < begin || row >= end || row == padding) continue;
      const float* source = gradient.data() + i * width;
      float* target = table.data() + row * width;
      for_each_vector(width, [=](int64_t j, auto lanes) {
        store(target + j, load(target + j, lanes) + load(source + j, lanes), lanes);
      });
    }
  });
}

template <size_t kIds>
bool float32_by_ids(const Call& call) {
  return Ids::accepts(call.inputs[kIds]) && call.outputs[0].dtype == DType::kFloat32;
}

const Registration kRegistrations[] = {
    {"embedding", {embedding, float32_by_ids<0>}},
    {"embedding_grad", {embedding_grad, float32_by_ids<1>}},
};

}  // namespace
}  // namespace sampan
