#include "cpu/half/blocks.h"

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// Elements of an operand in a block: enough to hide a kernel's start, and few enough that all the
// operands stay in the second-level cache.
constexpr int64_t kBlockElements = 16384;
// Shorter runs waste most of a cache line.
constexpr int64_t kShortestRun = 32;
// A band of blocks adds to sums of its own, so that they do not depend on the threads.
constexpr int64_t kMostBands = 32;

// An operand as [outer, extent, inner], where the blocks share out the extent.
struct Operand {
  Operand(const Array& given, char role, Cut::Axes cut_axes, int64_t extent, bool is_output)
      : role(given ? role : 'w'),
        axes(role == 'v' ? Cut::Axes{given.rank() - 1, given.rank()} : cut_axes),
        array(given),
        extent(extent) {
    if (this->role == 'w' && given) array = as_float32(given);
    if (is_cut() && !is_output) array = contiguous(given);
    if (!is_cut()) return;
    outer = given.shape.product(0, axes.first);
    inner = given.numel() / (outer * extent);
  }

  bool is_cut() const { return role == 'x' || role == 'v'; }
  // Whether the kernel can use it where it lies.
  bool is_direct() const { return outer == 1 && !is_half(array.dtype); }

  // What the kernel sees of a block of `count`. It has no memory yet if it is direct.
  Array block(int64_t count) const {
    if (role == 'w') return array;
    Dims shape = array.shape;
    for (int axis = axes.first; role != 's' && axis < axes.last; ++axis) {
      shape[axis] = axis + 1 == axes.last ? count : 1;
    }
    if (role == 'v') shape[axes.first] *= inner;
    if (role == 'l') return Array::shared_zeros(shape, compute_dtype(array.dtype));
    if (role == 's' || !is_direct()) return Array::empty(shape, compute_dtype(array.dtype));
    Array view = Array::describe(shape, array.dtype);
    view.storage = array.storage;
    return view;
  }

  char* address(int64_t run, int64_t start) const {
    return array.data<char>() + (run * extent + start) * inner * item_size(array.dtype);
  }

  // Copies a block from the array to `buffer`, or back.
  void move(const Array& buffer, int64_t start, int64_t count, bool is_back) const {
    const Conversion convert = !is_half(array.dtype) ? nullptr
                               : is_back             ? find_conversion(buffer.dtype, array.dtype)
                                                     : find_conversion(array.dtype, buffer.dtype);
    const int64_t length = count * inner, bytes = length * item_size(buffer.dtype);
    for (int64_t run = 0; run < outer; ++run) {
      char *from = address(run, start), *to = buffer.data<char>() + run * bytes;
      if (is_back) std::swap(from, to);
      convert ? convert(from, to, length) : void(std::memcpy(to, from, bytes));
    }
  }

  char role;
  Cut::Axes axes;
  Array array;
  int64_t extent, outer = 1, inner = 1;
};

void add(const float* terms, float* sums, int64_t count) {
  for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

// Keeps the kernels that a task calls on its own thread.
struct Serially {
  ~Serially() { swap_thread_limit(previous); }
  const int previous = swap_thread_limit(1);
};

}  // namespace

bool run_in_blocks(const Call& call, const Cut& cut, const Kernel& kernel) {
  const size_t input_count = call.inputs.size();
  if (cut.inputs.size() != input_count || cut.outputs.size() != call.outputs.size()) return false;
  const Array& x = call.inputs[cut.inputs.find('x')];
  const int64_t largest = std::max(x.numel(), call.outputs[0].numel());
  if (largest <= kBlockElements) return false;
  const Cut::Axes axes = cut.axes(x, call);
  const int64_t extent = x.shape.product(axes.first, axes.last);
  const int64_t step = std::max<int64_t>(kBlockElements / ceil_div(largest, extent), 1);
  const int64_t blocks = ceil_div(extent, step), bands = std::min(blocks, kMostBands);
  const bool is_scattered =
      axes.first > 0 && step * x.shape.product(axes.last, x.rank()) < kShortestRun;
  if (blocks < 4 || is_scattered) return false;

  std::vector<Operand> operands;
  std::vector<Array> sums(call.outputs.size());
  for (size_t i = 0; i < input_count; ++i) {
    operands.emplace_back(call.inputs[i], cut.inputs[i], axes, extent, false);
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    operands.emplace_back(call.outputs[i], cut.outputs[i], axes, extent, true);
    if (cut.outputs[i] == 's') fill_zero(sums[i] = Array::empty({bands, call.outputs[i].numel()}));
  }

  parallel_for(bands, 1, [&](int64_t begin, int64_t end) {
    const Serially serially;
    std::vector<Array> arrays(operands.size());
    const Call part{std::span(arrays).first(input_count), std::span(arrays).subspan(input_count),
                    call.attributes};
    for (int64_t band = begin, count = 0; band < end; ++band) {
      for (int64_t block = blocks * band / bands; block < blocks * (band + 1) / bands; ++block) {
        const int64_t start = block * step;
        if (const int64_t wanted = std::min(step, extent - start); wanted != count) {
          count = wanted;
          for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = operands[i].block(count);
          if (!kernel.accepts(part)) throw BadData{};
        }
        for (size_t i = 0; i < arrays.size(); ++i) {
          if (!operands[i].is_cut()) continue;
          if (operands[i].is_direct()) {
            arrays[i].address = operands[i].address(0, start);
          } else if (i < input_count) {
            operands[i].move(arrays[i], start, count, false);
          }
        }
        kernel.run(part);
        for (size_t i = 0; i < sums.size(); ++i) {
          const Operand& output = operands[input_count + i];
          const Array& result = part.outputs[i];
          if (sums[i]) {
            add(result.data(), sums[i].data() + band * result.numel(), result.numel());
          } else if (!output.is_direct()) {
            output.move(result, start, count, true);
          }
        }
      }
    }
  });
  for (size_t i = 0; i < sums.size(); ++i) {
    if (!sums[i]) continue;
    const int64_t count = sums[i].shape[1];
    for (int64_t band = 1; band < bands; ++band) {
      add(sums[i].data() + band * count, sums[i].data(), count);
    }
    cast(sums[i].narrowed(0, 0, 1), call.outputs[i]);
  }
  return true;
}

}  // namespace sampan
