// Ops that count elements, and whose results' sizes follow from the counts.
#include <numeric>
#include <vector>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

constexpr int64_t kChunk = 4096;

// Writes the coordinates of the elements in [begin, end) that hold.
void write_coordinates(const uint8_t* holds, const Dims& shape, int64_t begin, int64_t end,
                       int64_t* __restrict out) {
  // First their offsets, without a branch that depends on a single element.
  int32_t found[kChunk + 1];
  int64_t count = 0;
  for (int64_t i = begin; i < end; i += 8) {
    uint64_t eight = 1;
    if (i + 8 <= end) std::memcpy(&eight, holds + i, 8);
    for (int64_t j = i; eight && j < std::min(i + 8, end); ++j) {
      found[count] = j - begin;
      count += holds[j] != 0;
    }
  }
  const int last = shape.size() - 1;
  for (int64_t i = 0; i < count;) {
    const int64_t row = (begin + found[i]) / shape[last], row_start = row * shape[last] - begin;
    int64_t stop = i;
    for (; stop < count && found[stop] - row_start < shape[last]; ++stop) {
      out[stop * (last + 1) + last] = found[stop] - row_start;
    }
    for (int64_t axis = last - 1, rest = row; axis >= 0; --axis) {
      const int64_t coordinate = axis == 0 ? rest : rest % shape[axis];
      for (int64_t j = i; j < stop; ++j) out[j * (last + 1) + axis] = coordinate;
      if (axis > 0) rest /= shape[axis];
    }
    i = stop;
  }
}

void nonzero(const Call& call) {
  // Always a copy: another thread must not change the mask between the two passes.
  const Array mask = Array::empty(call.inputs[0].shape, DType::kBool);
  cast(call.inputs[0], mask);
  const uint8_t* holds = mask.data<uint8_t>();
  const int64_t size = mask.numel(), chunks = ceil_div(size, kChunk);
  std::vector<int64_t> starts(chunks + 1);
  parallel_for(chunks, 4 * kMemoryGrain / kChunk, [&](int64_t chunk, int64_t end) {
    for (; chunk < end; ++chunk) {
      uint16_t count = 0;
      const int64_t stop = std::min(size, (chunk + 1) * kChunk);
      for (int64_t i = chunk * kChunk; i < stop; ++i) count += holds[i] != 0;
      starts[chunk + 1] = count;
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Array& out = call.outputs[0] = Array::empty({starts.back(), mask.rank()}, DType::kInt64);
  parallel_for(chunks, kMemoryGrain / kChunk, [&](int64_t chunk, int64_t end) {
    for (; chunk < end; ++chunk) {
      write_coordinates(holds, mask.shape, chunk * kChunk, std::min(size, (chunk + 1) * kChunk),
                        out.data<int64_t>() + starts[chunk] * mask.rank());
    }
  });
}

bool can_find(const Call& call) {
  const Array& x = call.inputs[0];
  return x.rank() > 0 && (x.dtype == DType::kBool || find_conversion(x.dtype, DType::kBool));
}

void bincount(const Call& call) {
  const Array input = contiguous_as(call.inputs[0], DType::kInt64);
  const std::span<const int64_t> values(input.data<int64_t>(), input.numel());
  // A negative value becomes a huge one. The body words the error for both.
  uint64_t greatest = 0;
  for (int64_t value : values) greatest = std::max<uint64_t>(greatest, value);
  if (greatest >> 40) throw BadData{};
  const int64_t size = std::max<int64_t>(greatest + 1, call.attributes.integer("minlength"));
  const Array& out = call.outputs[0] = Array::empty({size}, DType::kInt64);
  fill_zero(out);
  int64_t* counts = out.data<int64_t>();
  for (int64_t value : values) ++counts[value];
}

bool counts_unweighted(const Call& call) { return Integers::first_input(call) && !call.inputs[1]; }

const Registration kRegistrations[] = {
    {"nonzero", data_dependent(nonzero, can_find)},
    {"bincount", data_dependent(bincount, counts_unweighted)},
};

}  // namespace
}  // namespace sampan
