// Gathers and scatters along one axis. Indices on several axes are left to the portable bodies.
#include <cstring>
#include <vector>

#include "cpu/copy.h"
#include "cpu/ids.h"
#include "cpu/simd/simd.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// The indexed tensor seen as [outer, size, inner], and the picks along its middle axis.
struct Picks {
  explicit Picks(const Call& call) {
    const Dims& shape = call.inputs[0].shape;
    const int64_t axis = call.attributes.integers("axes")[0];
    outer = shape.product(0, axis), size = shape[axis];
    inner = shape.product(axis + 1, shape.size());

    const Ids ids(call.inputs[1]);
    rows.resize(ids.size());
    for (int64_t i = 0; i < ids.size(); ++i) {
      if (ids[i] < -size || ids[i] >= size) throw BadData{};
      rows[i] = ids[i] < 0 ? ids[i] + size : ids[i];
    }
    for (int each = 0; each < shape.size(); ++each) {
      if (each != axis) picked_shape.push_back(shape[each]);
      for (int64_t extent : each == axis ? call.inputs[1].shape : Dims{})
        picked_shape.push_back(extent);
    }
  }

  int64_t outer, size, inner;
  std::vector<int64_t> rows;
  Dims picked_shape;
};

void take_at(const Call& call) {
  const Picks picks(call);
  const Array x = contiguous(call.inputs[0]);
  const int64_t count = std::ssize(picks.rows), bytes = picks.inner * item_size(x.dtype);
  const int64_t grain = ceil_div(kMemoryGrain, picks.inner);
  parallel_for(picks.outer * count, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin, block = begin / count, pick = begin % count; i < end; ++i) {
      const char* source = x.data<char>() + (block * picks.size + picks.rows[pick]) * bytes;
      std::memcpy(call.outputs[0].data<char>() + i * bytes, source, bytes);
      if (++pick == count) pick = 0, ++block;
    }
  });
}

// Each task owns a range of the target's rows and visits the picks in order, so the last write
// wins and sums do not depend on the threads.
void put_at(const Call& call) {
  const Picks picks(call);
  const Array value = contiguous(call.inputs[2].broadcast_to(picks.picked_shape));
  const Array& out = call.outputs[0];
  const bool accumulate = call.attributes.flag("accumulate");
  const int64_t count = std::ssize(picks.rows), rows = picks.outer * picks.size;
  copy(call.inputs[0], out);
  parallel_shares(
      rows, ceil_div(kMemoryGrain * rows, value.numel()), [&](int64_t begin, int64_t end) {
        for (int64_t block = begin / picks.size; block * picks.size < end; ++block) {
          for (int64_t pick = 0; pick < count; ++pick) {
            const int64_t row = block * picks.size + picks.rows[pick];
            if (row < begin || row >= end) continue;
            const float* source = value.data() + (block * count + pick) * picks.inner;
            float* target = out.data() + row * picks.inner;
            for_each_vector(picks.inner, [=](int64_t j, auto lanes) {
              const Vec given = load(source + j, lanes);
              store(target + j, accumulate ? load(target + j, lanes) + given : given, lanes);
            });
          }
        }
      });
}

bool has_one_index(const Call& call) {
  return call.attributes.integers("axes").size() == 1 && Ids::accepts(call.inputs[1]);
}

bool float32_with_one_index(const Call& call) {
  return has_one_index(call) && call.outputs[0].dtype == DType::kFloat32;
}

const Registration kRegistrations[] = {
    {"take_at", {take_at, has_one_index}},
    {"put_at", {put_at, float32_with_one_index}},
};

}  // namespace
}  // namespace sampan
