#include "cpu/half/blocks.h"

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// Elements of an operand in a block: enough to hide a kernel's start, and few enough that all the
// operands stay in the second-level cache.
constexpr int64_t kBlockElements = 16384;

// An operand as [extent, inner], where the blocks share out the extent.
struct Operand {
  // What the kernel sees of a block of `count`. Unless it is converted, it has no address yet.
  Array block(int64_t count, int axes) const {
    Dims shape = array.shape;
    for (int axis = 0; axis < axes; ++axis) shape[axis] = axis + 1 == axes ? count : 1;
    if (is_shape) return Array::shared_zeros(shape, compute_dtype(array.dtype));
    if (is_half(array.dtype)) return Array::empty(shape);
    Array view = Array::describe(shape, array.dtype);
    view.storage = array.storage;
    return view;
  }

  char* address(int64_t start) const {
    return array.data<char>() + start * inner * item_size(array.dtype);
  }

  Array array;
  int64_t inner;
  bool is_shape;
};

// Keeps the kernels that a task calls on its own thread.
struct Serially {
  ~Serially() { swap_thread_limit(previous); }
  const int previous = swap_thread_limit(1);
};

}  // namespace

bool run_in_blocks(const Call& call, const Cut& cut, const Kernel& kernel) {
  const size_t input_count = call.inputs.size();
  if (cut.inputs.size() != input_count || call.outputs.size() != 1) return false;
  const Array &x = call.inputs[0], &y = call.outputs[0];
  const int64_t largest = std::max(x.numel(), y.numel());
  if (largest <= kBlockElements) return false;
  const int axes = cut.axes(call);
  const int64_t extent = x.shape.product(0, axes);
  const int64_t step = std::max<int64_t>(kBlockElements / ceil_div(largest, extent), 1);
  const int64_t blocks = ceil_div(extent, step);
  if (blocks < 4) return false;

  std::vector<Operand> operands;
  for (size_t i = 0; i < input_count; ++i) {
    const Array& input = call.inputs[i];
    const bool is_shape = cut.inputs[i] == 'l';
    operands.push_back({is_shape ? input : contiguous(input), input.numel() / extent, is_shape});
  }
  operands.push_back({y, y.numel() / extent, false});

  parallel_for(blocks, 1, [&](int64_t begin, int64_t end) {
    const Serially serially;
    std::vector<Array> arrays(operands.size());
    const Call part{std::span(arrays).first(input_count), std::span(arrays).last(1),
                    call.attributes};
    for (int64_t start = begin * step, count = 0; start < end * step; start += step) {
      if (const int64_t wanted = std::min(step, extent - start); wanted != count) {
        count = wanted;
        for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = operands[i].block(count, axes);
        if (!kernel.accepts(part)) throw BadData{};
      }
      for (size_t i = 0; i < arrays.size(); ++i) {
        const Operand& operand = operands[i];
        if (operand.is_shape) continue;
        if (!is_half(operand.array.dtype)) {
          arrays[i].address = operand.address(start);
        } else if (i < input_count) {
          const Conversion widen = find_conversion(operand.array.dtype, DType::kFloat32);
          widen(operand.address(start), arrays[i].address, arrays[i].numel());
        }
      }
      kernel.run(part);
      if (!is_half(y.dtype)) continue;
      const Conversion narrow = find_conversion(DType::kFloat32, y.dtype);
      narrow(arrays.back().address, operands.back().address(start), arrays.back().numel());
    }
  });
  return true;
}

}  // namespace sampan
