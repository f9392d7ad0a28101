#include "cpu/elementwise/map.h"

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/rows.h"
#include "cpu/strided_loop.h"

namespace sampan {
namespace {

// Threads start on a multiple of this, so that they share no cache line of the output.
constexpr int64_t kSplit = 64;
// Rows shorter than this, such as those of coordinates, are quicker to copy by columns.
constexpr int64_t kTinyRow = 8;

const void* element(const void* first, int64_t index, DType dtype) {
  return static_cast<const char*>(first) + index * item_size(dtype);
}

// Short rows waste most of a vector. If each input either runs on from row to row or is the same
// in all of them, as a bias is, then several rows can be read as a single long one.
void run_joining_rows(MapBlock block, std::span<const Array> inputs, DType output_dtype,
                      MapLoop loop, const void* function) {
  constexpr int64_t kLongRow = 512, kShortRow = kLongRow / 16;
  const auto joins = [&](const MapBlock::Input& input) {
    return input.row_stride == 0 || (input.row_stride == block.length && !input.is_repeated);
  };
  if (block.length > kShortRow || block.rows * block.length < 4 * kLongRow ||
      !std::ranges::all_of(block.inputs, joins)) {
    // Copies make any rows adjacent. Half precision is already on its way to such tiles.
    const auto is_narrow = [](const Array& x) { return is_half(x.dtype); };
    const bool copies = block.length <= kTinyRow / 2 && block.rows >= 32 &&
                        !is_half(output_dtype) && std::ranges::none_of(inputs, is_narrow);
    return copies ? for_each_tile(block, inputs, output_dtype, loop, function)
                  : loop(block, function);
  }
  const int64_t joined = kLongRow / block.length / kLanes * kLanes;
  MapBlock wide{block.inputs, block.output, block.rows / joined, block.length * joined};
  alignas(kAlignment) char tiled[kMaxMapInputs][kLongRow * sizeof(int64_t)];
  for (size_t i = 0; i < inputs.size(); ++i) {
    MapBlock::Input& input = block.inputs[i];
    if (input.row_stride != 0) {
      wide.inputs[i].row_stride = wide.length;
      input.first = element(input.first, wide.rows * wide.length, inputs[i].dtype);
    } else if (!input.is_repeated) {
      const size_t bytes = block.length * item_size(inputs[i].dtype);
      for (int64_t row = 0; row < joined; ++row)
        std::memcpy(tiled[i] + row * bytes, input.first, bytes);
      wide.inputs[i].first = tiled[i];
    }
  }
  loop(wide, function);
  block.output =
      static_cast<char*>(block.output) + wide.rows * wide.length * item_size(output_dtype);
  block.rows %= joined;
  loop(block, function);
}

void for_each_strided_block(std::span<const Array> given, const Array& output, int64_t grain,
                            MapLoop loop, const void* function) {
  constexpr size_t kOutput = kMaxMapInputs;
  std::array<Array, kMaxMapInputs> inputs;
  std::array<Dims, kMaxMapInputs + 1> strides;
  for (size_t i = 0; i < given.size(); ++i) {
    // The copy is blocked for the cache, which makes up for the extra pass.
    inputs[i] = has_plain_rows(given[i], output.shape) ? given[i].broadcast_to(output.shape)
                                                       : clone(given[i]).broadcast_to(output.shape);
    strides[i] = inputs[i].strides;
  }
  strides[kOutput] = output.strides;
  const StridedLoop<kMaxMapInputs + 1> elements(output.shape, strides);

  const auto run = [&](const auto& offsets, int64_t rows, int64_t length) {
    MapBlock block{
        {}, output.data<char>() + offsets[kOutput] * item_size(output.dtype), rows, length};
    for (size_t i = 0; i < given.size(); ++i) {
      block.inputs[i] = {element(inputs[i].address, offsets[i], inputs[i].dtype),
                         elements.strides(1)[i], elements.strides(0)[i] == 0};
    }
    run_joining_rows(block, given, output.dtype, loop, function);
  };
  const int64_t length = elements.size(0);
  if (length >= grain) {
    elements.run_parallel(grain,
                          [&](const auto& offsets, int64_t count) { run(offsets, 1, count); });
  } else {
    elements.over_rows().run_parallel(
        grain / length, [&](const auto& offsets, int64_t rows) { run(offsets, rows, length); });
  }
}

void run_blocks(std::span<const Array> inputs, const Array& output, int64_t grain, MapLoop loop,
                const void* function) {
  // Most calls are a single row, and a small one cannot afford to find that out the long way.
  const int64_t count = output.numel();
  MapBlock whole{{}, output.address, 1, count};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t size = inputs[i].numel();
    if (size != 1 && (size != count || !inputs[i].is_contiguous())) {
      return for_each_strided_block(inputs, output, grain, loop, function);
    }
    whole.inputs[i] = {inputs[i].address, 0, size == 1};
  }
  if (count < 2 * grain) return loop(whole, function);

  parallel_for(ceil_div(count, kSplit), grain / kSplit, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * kSplit;
    MapBlock part = whole;
    part.output = output.data<char>() + first * item_size(output.dtype);
    part.length = std::min(end * kSplit, count) - first;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!part.inputs[i].is_repeated)
        part.inputs[i].first = element(inputs[i].address, first, inputs[i].dtype);
    }
    loop(part, function);
  });
}

// Hands a loop its block in tiles that stay in the first-level cache. Inputs that are in half
// precision, repeated or not adjacent go through buffers, as does an output in half precision.
struct Buffering {
  static constexpr int64_t kTile = 1024;

  static void run(const MapBlock& block, const void* self) {
    static_cast<const Buffering*>(self)->run_tiles(block);
  }

  static void fill(const MapBlock::Input& input, DType dtype, int64_t rows, int64_t length,
                   char* buffer) {
    const int size = item_size(compute_dtype(dtype));
    const Conversion widen = is_half(dtype) ? find_conversion(dtype, DType::kFloat32) : nullptr;
    if (!input.is_repeated && input.row_stride == length) length *= std::exchange(rows, 1);
    if (!widen && !input.is_repeated && length * size >= kShortestCopy) {
      return copy_dense_rows(input.first, input.row_stride * size, buffer, length * size, rows,
                             length * size);
    }
    if (!widen && length < kTinyRow && rows > length) {
      return visit_item_size(dtype, [&, input]<class T> {
        for (int64_t column = 0; column < length; ++column) {
          const T* const from =
              static_cast<const T*>(input.first) + (input.is_repeated ? 0 : column);
          T* const to = reinterpret_cast<T*>(buffer) + column;
#pragma GCC unroll 4
          for (int64_t row = 0; row < rows; ++row) to[row * length] = from[row * input.row_stride];
        }
      });
    }
    for (int64_t row = 0; row < rows; ++row, buffer += length * size) {
      const void* source = element(input.first, row * input.row_stride, dtype);
      if (widen) widen(source, buffer, input.is_repeated ? 1 : length);
      if (input.is_repeated) {
        visit_item_size(compute_dtype(dtype), [&]<class T> {
          const T value = *static_cast<const T*>(widen ? buffer : source);
          std::fill_n(reinterpret_cast<T*>(buffer), length, value);
        });
      } else if (!widen) {
        copy_bytes(source, buffer, length * size);
      }
    }
  }

  void run_tiles(const MapBlock& block) const {
    bool is_direct = block.rows == 1 && !is_half(output);
    for (size_t i = 0; i < inputs.size(); ++i) {
      is_direct &= !block.inputs[i].is_repeated && !is_half(inputs[i].dtype);
    }
    if (is_direct) return loop(block, function);

    alignas(kAlignment) char buffers[kMaxMapInputs][kTile * sizeof(int64_t)];
    alignas(kAlignment) float results[kTile];
    const Conversion narrow = is_half(output) ? find_conversion(DType::kFloat32, output) : nullptr;
    const int64_t width = std::min(block.length, kTile), height = kTile / width;
    for (int64_t row = 0; row < block.rows; row += height) {
      const int64_t rows = std::min(height, block.rows - row);
      for (int64_t column = 0; column < block.length; column += width) {
        const int64_t length = std::min(width, block.length - column);
        void* target =
            static_cast<char*>(block.output) + (row * block.length + column) * item_size(output);
        MapBlock tile{{}, narrow ? results : target, 1, rows * length};
        for (size_t i = 0; i < inputs.size(); ++i) {
          const DType dtype = inputs[i].dtype;
          MapBlock::Input input = block.inputs[i];
          input.first = element(input.first,
                                row * input.row_stride + (input.is_repeated ? 0 : column), dtype);
          const bool is_dense =
              !input.is_repeated && (height == 1 || block.rows == 1 || input.row_stride == length);
          tile.inputs[i].first = is_dense && !is_half(dtype) ? input.first : buffers[i];
          // No tile is larger than the first, which may have left the same values.
          const bool is_filled = column > 0 ? input.is_repeated
                                            : row > 0 && input.row_stride == 0 &&
                                                  (input.is_repeated || width == block.length);
          if (tile.inputs[i].first == buffers[i] && !is_filled) {
            fill(input, dtype, rows, length, buffers[i]);
          }
        }
        loop(tile, function);
        if (narrow) narrow(results, target, rows * length);
      }
    }
  }

  std::span<const Array> inputs;
  DType output;
  MapLoop loop;
  const void* function;
};

}  // namespace

bool has_plain_rows(const Array& input, const Dims& shape) {
  for (int back = 1; back <= input.rank(); ++back) {
    if (shape[shape.size() - back] == 1) continue;
    const int64_t stride = input.strides[input.rank() - back];
    return input.shape[input.rank() - back] == 1 || stride == 0 || stride == 1;
  }
  return true;
}

void for_each_block(std::span<const Array> inputs, const Array& output, int64_t grain, MapLoop loop,
                    const void* function) {
  bool has_half = is_half(output.dtype);
  for (const Array& input : inputs) has_half |= is_half(input.dtype);
  (has_half ? for_each_dense_block : run_blocks)(inputs, output, grain, loop, function);
}

void for_each_dense_block(std::span<const Array> inputs, const Array& output, int64_t grain,
                          MapLoop loop, const void* function) {
  const Buffering buffering{inputs, output.dtype, loop, function};
  run_blocks(inputs, output, grain, Buffering::run, &buffering);
}

void for_each_tile(const MapBlock& block, std::span<const Array> inputs, DType output, MapLoop loop,
                   const void* function) {
  Buffering{inputs, output, loop, function}.run_tiles(block);
}

}  // namespace sampan
