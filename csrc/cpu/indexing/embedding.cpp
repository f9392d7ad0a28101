// Looks up rows of a table, and sums their gradients, and writes them back.
#include <algorithm>
#include <cstring>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/ids.h"
#include "cpu/rows.h"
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
  const int64_t size = item_size(table.dtype), bytes = width * size,
                stride = table.strides[0] * size;
  const RowPrefetcher prefetch(bytes);
  parallel_for(ids.size(), ceil_div(kMemoryGrain, width), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t later = checked(ids[std::min(i + prefetch.distance(), end - 1)], rows);
      prefetch(table.data<char>() + later * stride);
      const int64_t row = checked(ids[i], rows);
      const char* source = table.data<char>() + row * stride;
      char* target = call.outputs[0].data<char>() + i * bytes;
      if (row == padding) {
        std::memset(target, 0, bytes);
      } else if (table.strides[1] == 1) {
        copy_bytes(source, target, bytes);
      } else {
        visit_item_size(table.dtype, [&]<class T> {
          for (int64_t j = 0; j < width; ++j) {
            reinterpret_cast<T*>(target)[j] =
                reinterpret_cast<const T*>(source)[j * table.strides[1]];
          }
        });
      }
    }
  });
}

// Each task owns a range of rows and reads every id, so sums are in the order of the ids.
template <class T>
void embedding_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]);
  const Ids ids(call.inputs[1]);
  const Array& table = call.outputs[0];
  const int64_t rows = table.shape[0], width = table.shape[1], padding = padding_row(call, rows);
  const int64_t work_per_row = (table.numel() + gradient.numel()) / rows;
  parallel_shares(rows, ceil_div(kMemoryGrain, work_per_row), [&](int64_t begin, int64_t end) {
    std::fill(table.data<T>() + begin * width, table.data<T>() + end * width, T{});
    const RowPrefetcher prefetch(width * sizeof(T));
    constexpr int64_t kTile = 1024;
    int64_t owned[kTile];
    for (int64_t first = 0; first < ids.size(); first += kTile) {
      const int64_t last = std::min(first + kTile, ids.size());
      const int64_t count = list_owned(first, last, owned, [&](int64_t i) {
        const int64_t row = checked(ids[i], rows);
        return (row >= begin) & (row < end) & (row != padding);
      });
      for (int64_t k = 0; k < count; ++k) {
        const int64_t later = owned[std::min(k + prefetch.distance(), count - 1)];
        prefetch(gradient.data<T>() + later * width);
        prefetch(table.data<T>() + ids[later] * width);
        const T* source = gradient.data<T>() + owned[k] * width;
        T* target = table.data<T>() + ids[owned[k]] * width;
        for_each_vector_of<T>(width, [=](int64_t j, auto lanes) {
          store(target + j, load(target + j, lanes) + load(source + j, lanes), lanes);
        });
      }
    }
  });
}

// Sums in float32 only the rows that the ids name, and then rounds them once.
void half_embedding_grad(const Call& call) {
  const Array gradient = contiguous(call.inputs[0]);
  const Ids ids(call.inputs[1]);
  const Array& table = call.outputs[0];
  const int64_t rows = table.shape[0], width = table.shape[1], padding = padding_row(call, rows);
  // The positions of each row's ids form a list, in their order.
  constexpr int64_t kEnd = -1;
  std::vector<int64_t> firsts(rows, kEnd), nexts(ids.size());
  for (int64_t i = ids.size() - 1; i >= 0; --i) {
    if (const int64_t row = checked(ids[i], rows); row != padding)
      nexts[i] = std::exchange(firsts[row], i);
  }
  const Conversion widen = find_conversion(table.dtype, DType::kFloat32);
  const Conversion narrow = find_conversion(DType::kFloat32, table.dtype);
  const uint16_t* const terms = gradient.data<uint16_t>();
  const int64_t work_per_row = (table.numel() + gradient.numel()) / rows;
  parallel_for(rows, ceil_div(kMemoryGrain, work_per_row), [&](int64_t begin, int64_t end) {
    const Scratch<> sums(width), term(width);
    std::fill(table.data<uint16_t>() + begin * width, table.data<uint16_t>() + end * width, 0);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = firsts[row];
      if (first == kEnd) continue;
      uint16_t* const target = table.data<uint16_t>() + row * width;
      if (nexts[first] == kEnd) {
        std::copy_n(terms + first * width, width, target);
        continue;
      }
      widen(terms + first * width, sums.data(), width);
      for (int64_t i = nexts[first]; i != kEnd; i = nexts[i]) {
        widen(terms + i * width, term.data(), width);
        for (int64_t j = 0; j < width; ++j) sums[j] += term[j];
      }
      narrow(sums.data(), target, width);
    }
  });
}

// The inputs are the tables, the ids, and a value for each table.
void overwrite_rows(const Call& call) {
  const size_t count = call.inputs.size() / 2;
  const auto tables = call.inputs.first(count), others = call.inputs.subspan(count);
  const Ids ids(others[0]);
  // The body takes what is left to it here, so every check comes before the first write.
  int64_t rows = INT64_MAX;
  for (const Array& table : tables) {
    const auto may_overlap = [&](const Array& x) {
      return x.storage == table.storage || (x.storage->is_shared && table.storage->is_shared);
    };
    if (!table.is_contiguous() || std::ranges::any_of(others, may_overlap)) throw BadData{};
    rows = std::min(rows, table.shape[0]);
  }
  bool ascends = true;
  for (int64_t i = 0, previous = -1; i < ids.size(); previous = ids[i++]) {
    ascends &= checked(ids[i], rows) > previous;
  }

  for (size_t t = 0; t < count; ++t) {
    const int64_t width = tables[t].shape[1], bytes = width * item_size(tables[t].dtype);
    Dims shape = others[0].shape;
    shape.push_back(width);
    const Array values = contiguous(others[1 + t].broadcast_to(shape));
    char* const table = tables[t].data<char>();
    const RowPrefetcher prefetch(bytes);
    // Of the writes to one row the last must win, so ids that may repeat stay on one thread.
    const int64_t grain = ascends ? ceil_div(kMemoryGrain, width) : ids.size();
    parallel_for(ids.size(), grain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        prefetch(table + ids[std::min(i + prefetch.distance(), end - 1)] * bytes);
        copy_bytes(values.data<char>() + i * bytes, table + ids[i] * bytes, bytes);
      }
    });
  }
}

bool can_overwrite_rows(const Call& call) {
  const size_t count = call.inputs.size() / 2;
  for (size_t t = 0; t < count; ++t) {
    if (call.inputs[t].dtype != call.inputs[count + 1 + t].dtype) return false;
  }
  return count > 0 && Ids::accepts(call.inputs[count]);
}

bool takes_ids(const Call& call) { return Ids::accepts(call.inputs[0]); }

template <DType... kDTypes>
bool sums_by_ids(const Call& call) {
  const DType dtype = call.outputs[0].dtype;
  return Ids::accepts(call.inputs[1]) && call.inputs[0].dtype == dtype &&
         ((dtype == kDTypes) || ...);
}

const Registration kRegistrations[] = {
    {"embedding", {embedding, takes_ids}},
    {"sparse_embedding", {embedding, takes_ids}},
    {"embedding_grad", {embedding_grad<float>, sums_by_ids<DType::kFloat32>}},
    {"embedding_grad", {embedding_grad<double>, sums_by_ids<DType::kFloat64>}},
    {"embedding_grad", {half_embedding_grad, sums_by_ids<DType::kFloat16, DType::kBFloat16>}},
    {"overwrite_rows", {overwrite_rows, can_overwrite_rows}},
};

}  // namespace
}  // namespace sampan
