// Runs a chain of elementwise ops tile by tile, so that what passes between them stays in cache.
//
// Each link is the inner loop of the op's own kernel, so the results are the same to the bit.
#include <vector>

#include "cpu/cast.h"
#include "cpu/copy.h"
#include "cpu/elementwise/named_loop.h"

namespace sampan {
namespace {

constexpr int64_t kTile = 1024;
constexpr size_t kMaxLinks = 16;
// A link is the position of its op's name, then its operands, padded with -1.
constexpr size_t kMaxOperands = 3, kLinkWords = 1 + kMaxOperands;
constexpr size_t kMaxInputs = kMaxLinks * kMaxOperands;
// A parameter and its gradient.
constexpr int kMaxHalfInputs = 2;

// Returns false if one of the space-separated ops has no loop.
bool find_loops(std::string_view names, std::span<MapLoop, kMaxLinks> loops) {
  for (size_t start = 0, count = 0; start < names.size(); ++count) {
    const size_t end = std::min(names.find(' ', start), names.size());
    const Kernel* kernel = find_kernel(std::string(names.substr(start, end - start)));
    if (count == kMaxLinks || !kernel || !kernel->map_loop) return false;
    loops[count] = kernel->map_loop;
    start = end + 1;
  }
  return true;
}

// The inputs' common axes, innermost first, merged wherever all their strides allow.
class Layout {
 public:
  Layout(std::span<const Array> inputs, const Dims& shape) : count_(inputs.size()) {
    for (size_t i = 0; i < count_; ++i) {
      const bool is_plain = has_plain_rows(inputs[i], shape);
      arrays_[i] = is_plain ? &inputs[i] : &copy_of(inputs[i]);
    }
    for (int back = 1; back <= shape.size(); ++back) add_axis(shape[shape.size() - back], back);
    while (sizes_.size() < 2) {
      std::fill_n(strides_[sizes_.size()], count_, 0);
      sizes_.push_back(1);
    }
  }

  int64_t length() const { return sizes_[0]; }
  int64_t rows() const { return sizes_[1]; }
  int64_t planes() const { return sizes_.product(2, sizes_.size()); }

  MapBlock::Input at(size_t input, int64_t plane, int64_t row, int64_t column) const {
    int64_t offset = row * strides_[1][input] + column * strides_[0][input];
    for (int axis = 2; axis < sizes_.size(); plane /= sizes_[axis++]) {
      offset += plane % sizes_[axis] * strides_[axis][input];
    }
    return {arrays_[input]->data<char>() + offset * item_size(arrays_[input]->dtype),
            strides_[1][input], strides_[0][input] == 0};
  }

 private:
  const Array& copy_of(const Array& input) {
    copies_.reserve(count_);
    return copies_.emplace_back(clone(input));
  }

  void add_axis(int64_t size, int back) {
    if (size == 1) return;
    const int last = sizes_.size() - 1;
    bool merges = last >= 0;
    for (size_t i = 0; i < count_; ++i) {
      const int axis = arrays_[i]->rank() - back;
      const bool is_broadcast = axis < 0 || arrays_[i]->shape[axis] == 1;
      const int64_t stride = strides_[last + 1][i] = is_broadcast ? 0 : arrays_[i]->strides[axis];
      merges = merges && stride == strides_[last][i] * sizes_[last];
    }
    if (merges) {
      sizes_[last] *= size;
    } else {
      sizes_.push_back(size);
    }
  }

  size_t count_;
  std::vector<Array> copies_;
  const Array* arrays_[kMaxInputs];
  Dims sizes_;
  int64_t strides_[kMaxRank][kMaxInputs];
};

// A result may replace an input that no later link reads.
bool may_overwrite(const Call& call, size_t input, size_t output) {
  const auto code = call.attributes.integers("code");
  const size_t next = call.attributes.integers("results")[output] + 1;
  for (size_t at = next * kLinkWords; at < code.size(); ++at) {
    if (at % kLinkWords != 0 && code[at] == static_cast<int64_t>(input)) return false;
  }
  return true;
}

// With `is_update`, outputs may also be inputs. One that a later link reads waits for the tile's
// end. An update may have contiguous operands in half precision, which are converted by tiles.
void run_chain(const Call& call, bool is_update) {
  MapLoop loops[kMaxLinks];
  // The instruction set may have been switched since this kernel was chosen.
  if (!find_loops(call.attributes.text("names"), loops)) throw BadData{};
  const auto code = call.attributes.integers("code"), results = call.attributes.integers("results");
  const size_t inputs = call.inputs.size(), links = code.size() / kLinkWords;
  float* kept[kMaxLinks] = {};
  bool is_staged[kMaxLinks] = {};
  for (size_t i = 0; i < results.size(); ++i) {
    kept[results[i]] = call.outputs[i].data();
    is_staged[results[i]] = is_half(call.outputs[i].dtype);
    for (size_t input = 0; is_update && input < inputs; ++input) {
      const bool is_target = call.inputs[input].storage == call.outputs[i].storage;
      is_staged[results[i]] |= is_target && !may_overwrite(call, input, i);
    }
  }

  // A tile is whole rows or part of one, so that it is contiguous in the outputs.
  const Layout layout(call.inputs, call.outputs[0].shape);
  // An update's many links and operands stay in the first-level cache only if the tile is short.
  const int64_t size = is_update ? kTile / 2 : kTile;
  const int64_t width = std::min(layout.length(), size);
  const int64_t height = std::min(layout.rows(), size / width);
  const int64_t across = ceil_div(layout.length(), width), down = ceil_div(layout.rows(), height);
  const int64_t grain = std::max<int64_t>(kMemoryGrain / links, kComputeGrain) / (width * height);

  parallel_for(layout.planes() * down * across, grain, [&](int64_t begin, int64_t end) {
    alignas(kAlignment) float scratch[kMaxLinks * kTile];
    alignas(kAlignment) float widened[kMaxHalfInputs][kTile / 2];
    MapBlock::Input values[kMaxInputs + kMaxLinks];
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t plane = tile / across / down, row = tile / across % down * height;
      const int64_t column = tile % across * width;
      const int64_t first = (plane * layout.rows() + row) * layout.length() + column;
      MapBlock block{{},
                     nullptr,
                     std::min(height, layout.rows() - row),
                     std::min(width, layout.length() - column)};
      for (size_t i = 0; i < inputs; ++i) values[i] = layout.at(i, plane, row, column);
      for (size_t i = 0, used = 0; is_update && i < inputs; ++i) {
        if (!is_half(call.inputs[i].dtype)) continue;
        const char* const stored = static_cast<const char*>(values[i].first);
        find_conversion(call.inputs[i].dtype, DType::kFloat32)(stored, widened[used],
                                                               block.rows * block.length);
        values[i] = {widened[used++], block.length, false};
        for (int64_t at = 0; at < 2 * size; at += kAlignment)
          __builtin_prefetch(stored + 2 * size + at, 0, 2);
      }
      for (size_t link = 0; link < links; ++link) {
        // Each link fetches an input's next tile, or the arithmetic would take turns with memory.
        if (is_update && link < inputs && !values[link].is_repeated &&
            !is_half(call.inputs[link].dtype)) {
          const float* next = static_cast<const float*>(values[link].first) + size;
          for (int64_t i = 0; i < size; i += kAlignment / sizeof(float))
            __builtin_prefetch(next + i, 0, 2);
        }
        const int64_t* words = &code[link * kLinkWords];
        for (size_t i = 0; i < kMaxOperands && words[1 + i] >= 0; ++i) {
          block.inputs[i] = values[words[1 + i]];
        }
        block.output = kept[link] && !is_staged[link] ? kept[link] + first : scratch + link * size;
        loops[words[0]](block, &block);  // The function has no state, so any address serves.
        values[inputs + link] = {block.output, block.length, false};
      }
      for (size_t i = 0; i < results.size(); ++i) {
        if (!is_staged[results[i]]) continue;
        const float* const staged = scratch + results[i] * size;
        const Array& target = call.outputs[i];
        if (is_half(target.dtype)) {
          find_conversion(DType::kFloat32, target.dtype)(staged, target.data<uint16_t>() + first,
                                                         block.rows * block.length);
        } else {
          std::copy_n(staged, block.rows * block.length, target.data() + first);
        }
      }
    }
  });
}

void elementwise_chain(const Call& call) { run_chain(call, false); }

void overwrite_chain(const Call& call) {
  const size_t count = call.attributes.integers("results").size();
  const auto inputs = call.inputs.subspan(count);
  std::vector<Array> targets(call.inputs.begin(), call.inputs.begin() + count);
  for (const Array& target : targets) {
    // Another view of a target would see elements that earlier tiles have written.
    const auto is_other_view = [&](const Array& x) {
      return x.storage == target.storage &&
             !(x.address == target.address && x.shape == target.shape && x.is_contiguous());
    };
    if (!target.is_contiguous() || std::ranges::any_of(inputs, is_other_view)) throw BadData{};
  }
  int halves = 0;
  for (const Array& x : inputs) {
    if (!is_half(x.dtype)) continue;
    if (++halves > kMaxHalfInputs || x.shape != targets[0].shape || !x.is_contiguous())
      throw BadData{};
  }
  run_chain({inputs, targets, call.attributes}, true);
}

template <bool (*kHasDTypes)(const Call&)>
bool accepts(const Call& call) {
  MapLoop loops[kMaxLinks];
  return kHasDTypes(call) && call.inputs.size() <= kMaxInputs &&
         call.attributes.integers("code").size() <= kMaxLinks * kLinkWords &&
         find_loops(call.attributes.text("names"), loops);
}

// Runs the loop that `erased` points to on tiles, and adds them to what the output holds.
void add_mapped(const MapBlock& block, const void* erased) {
  const MapLoop loop = *static_cast<const MapLoop*>(erased);
  // Short tiles keep the reads of the inputs and of the total in flight together.
  constexpr int64_t kShortTile = 512;
  alignas(kAlignment) float results[kShortTile];
  const int64_t width = std::min(block.length, kShortTile), height = kShortTile / width;
  for (int64_t row = 0; row < block.rows; row += height) {
    for (int64_t column = 0; column < block.length; column += width) {
      MapBlock tile{block.inputs, results, std::min(height, block.rows - row),
                    std::min(width, block.length - column)};
      for (MapBlock::Input& input : tile.inputs) {
        if (!input.first) continue;
        input.first = static_cast<const float*>(input.first) + row * input.row_stride +
                      (input.is_repeated ? 0 : column);
      }
      loop(tile, &tile);
      float* total = static_cast<float*>(block.output) + row * block.length + column;
      for_each_vector(tile.rows * tile.length, [&](int64_t i, auto lanes) {
        store(total + i, load(total + i, lanes) + load(results + i, lanes), lanes);
      });
    }
  }
}

void accumulate_map(const Call& call) {
  const MapLoop loop = find_named_loop(call);
  const Array& total = call.inputs[0];
  if (!loop || !total.is_contiguous()) throw BadData{};
  for_each_block(call.inputs.subspan(1), total, kMemoryGrain / 2, add_mapped, &loop);
}

const Registration kRegistrations[] = {
    {"elementwise_chain", {elementwise_chain, accepts<all_float32>, false, nullptr, may_overwrite}},
    {"overwrite_chain", {overwrite_chain, accepts<Float32::all_inputs>}},
    {"accumulate_map", {accumulate_map, has_named_loop}},
};

}  // namespace
}  // namespace sampan
