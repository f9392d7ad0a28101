#include "runtime/plan.h"

#include <map>
#include <numeric>

#include "runtime/arena.h"

namespace sampan {
namespace {

constexpr int64_t kElementsPerCheckpoint = 16384;
// What starting a kernel costs, in elements.
constexpr int64_t kStepOverhead = 64;
// A larger array is allocated by its step, which can then be named if memory runs out.
constexpr size_t kLargestInArena = size_t{256} << 20;

size_t padded_bytes(const Array& array) {
  const size_t bytes = array.numel() * item_size(array.dtype);
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

// Kernels trust the shapes that they were chosen for.
void fill(std::span<Array> slots, std::span<const Array> arrays) {
  const auto fits = [](const Array& slot, const Array& array) {
    return array && array.device == kCpu && array.dtype == slot.dtype && array.shape == slot.shape;
  };
  if (!std::ranges::equal(slots, arrays, fits)) {
    throw std::invalid_argument("A tensor lacks the shape or dtype that its plan was made for.");
  }
  std::ranges::copy(arrays, slots.begin());
}

}  // namespace

Plan::Plan(const std::vector<Array>& inputs, const std::vector<Array>& constants,
           std::vector<Step> steps, std::vector<int> outputs)
    : input_count_(inputs.size()), outputs_(std::move(outputs)) {
  for (const Array& input : inputs) slots_.push_back(Array::describe(input.shape, input.dtype));
  slots_.insert(slots_.end(), constants.begin(), constants.end());
  for (Step& step : steps) {
    Task& task = tasks_.emplace_back();
    static_cast<Step&>(task) = std::move(step);
    const auto count = [&](const Array& array) {
      task.elements += std::min(array.numel(), kElementsPerCheckpoint);
    };
    for (int slot : task.inputs) {
      if (slot != Step::kAbsent) count(slots_.at(slot));
    }
    std::ranges::for_each(task.outputs, count);
    if (!task.kernel || task.kernel->is_view) task.elements = 0;
    task.elements += kStepOverhead;
    task.first_output = slots_.size();
    slots_.insert(slots_.end(), task.outputs.begin(), task.outputs.end());
  }
  plan_memory();
}

struct Plan::Lifetimes {
  std::vector<int> owners;        // The slot whose memory each may share, as a view does.
  std::vector<size_t> last_uses;  // An owner's counts those of its views.
  std::vector<bool> is_private;   // Made by a kernel, and seen by neither the host nor the caller.
};

Plan::Lifetimes Plan::find_lifetimes() const {
  const size_t count = slots_.size(), never = tasks_.size();
  Lifetimes result{std::vector<int>(count), std::vector(count, never), std::vector<bool>(count)};
  auto& [owners, last_uses, is_private] = result;
  std::iota(owners.begin(), owners.end(), 0);

  for (size_t at = 0; at < tasks_.size(); ++at) {
    const Task& task = tasks_[at];
    for (size_t slot = task.first_output; slot < task.first_output + task.outputs.size(); ++slot) {
      const bool is_view = task.kernel && task.kernel->is_view;
      if (is_view) owners[slot] = owners.at(task.inputs.at(0));
      is_private[slot] = task.kernel && !is_view;
      last_uses[slot] = at;
    }
    for (int slot : task.inputs) {
      if (slot == Step::kAbsent) continue;
      last_uses[slot] = last_uses[owners[slot]] = at;
      if (!task.kernel) is_private[owners[slot]] = false;
    }
  }
  for (int slot : outputs_) {
    last_uses.at(slot) = never;
    is_private[owners[slot]] = false;
  }
  return result;
}

// Writing over an input that has just been read spares the cache a second copy.
void Plan::choose_donors(const Lifetimes& lifetimes) {
  const auto& [owners, last_uses, is_private] = lifetimes;
  donors_.assign(slots_.size(), kNoDonor);
  for (size_t at = 0; at < tasks_.size(); ++at) {
    Task& task = tasks_[at];
    if (!task.kernel || !task.kernel->may_overwrite) continue;
    std::vector<Array> operands;
    std::map<int, int> readers;  // By owner.
    for (int slot : task.inputs) {
      operands.push_back(slot == Step::kAbsent ? Array{} : slots_[slot]);
      if (slot != Step::kAbsent) ++readers[owners[slot]];
    }
    const Call call{operands, task.outputs, task.attributes};
    for (size_t input = 0; input < operands.size(); ++input) {
      const int slot = task.inputs[input];
      if (slot == Step::kAbsent || !is_private[slot]) continue;
      if (last_uses[slot] != at || readers[owners[slot]] > 1) continue;
      for (size_t output = 0; output < task.outputs.size(); ++output) {
        const Array& result = task.outputs[output];
        int& donor = donors_[task.first_output + output];
        if (donor == kNoDonor && result.shape == operands[input].shape &&
            result.dtype == operands[input].dtype &&
            task.kernel->may_overwrite(call, input, output)) {
          donor = input;
          break;
        }
      }
    }
  }
}

void Plan::plan_memory() {
  const Lifetimes lifetimes = find_lifetimes();
  choose_donors(lifetimes);
  const size_t count = slots_.size(), never = tasks_.size();
  for (size_t slot = 0; slot < count; ++slot) {
    if (const size_t at = lifetimes.last_uses[slot]; at != never) {
      tasks_[at].finished.push_back(slot);
    }
  }

  // A buffer passes from donor to donor, and is in the arena if the last slot to have it may be.
  std::vector<int> heirs(count);
  std::iota(heirs.begin(), heirs.end(), 0);
  for (auto task = tasks_.rbegin(); task != tasks_.rend(); ++task) {
    for (size_t slot = task->first_output; slot < task->first_output + task->outputs.size();
         ++slot) {
      if (donors_[slot] != kNoDonor) heirs[task->inputs[donors_[slot]]] = heirs[slot];
    }
  }
  ArenaLayout layout;
  std::vector<size_t> inherited(count, kOwnMemory);
  offsets_.assign(count, kOwnMemory);
  for (const Task& task : tasks_) {
    for (size_t slot = task.first_output; slot < task.first_output + task.outputs.size(); ++slot) {
      const size_t bytes = padded_bytes(slots_[slot]);
      const bool fits = lifetimes.is_private[heirs[slot]] && bytes <= kLargestInArena;
      if (fits && donors_[slot] == kNoDonor) {
        offsets_[slot] = inherited[heirs[slot]] = layout.take(bytes);
      }
    }
    for (int slot : task.finished) {
      if (inherited[slot] != kOwnMemory) layout.give(inherited[slot], padded_bytes(slots_[slot]));
    }
  }
  arena_bytes_ = layout.size();
}

// Returns false if the step is left to the host, which knows how to word the error.
bool Plan::run_kernel(const Task& task, const Call& call, const Array& arena) const {
  for (size_t i = 0; i < call.outputs.size() && !task.kernel->is_view; ++i) {
    Array& output = call.outputs[i];
    const int donor = donors_[task.first_output + i];
    if (donor != kNoDonor && call.inputs[donor].is_contiguous()) {
      output.storage = call.inputs[donor].storage;
      output.address = call.inputs[donor].address;
      continue;
    }
    if (const size_t offset = offsets_[task.first_output + i]; offset != kOwnMemory) {
      output.storage = arena.storage;
      output.address = arena.data<char>() + offset;
      continue;
    }
    try {
      output.allocate();
    } catch (const OutOfMemory&) {
      return false;
    }
  }
  try {
    task.kernel->run(call);
  } catch (const BadData&) {
    return false;
  }
  return true;
}

std::vector<Array> Plan::run(std::span<const Array> inputs, Host& host) const {
  std::vector<Array> slots = slots_, operands;
  fill(std::span(slots).first(input_count_), inputs);
  // It comes from the allocator's cache, so an idle plan holds no memory.
  const Array arena = Array::empty({static_cast<int64_t>(arena_bytes_)}, DType::kUInt8);
  const Array absent;

  int64_t elements = 0;
  for (size_t at = 0; at < tasks_.size(); ++at) {
    const Task& task = tasks_[at];
    if ((elements += task.elements) >= kElementsPerCheckpoint) {
      elements = 0;
      host.checkpoint();
    }
    for (int slot : task.inputs) operands.push_back(slot == Step::kAbsent ? absent : slots[slot]);
    const auto outputs = std::span(slots).subspan(task.first_output, task.outputs.size());
    if (task.kernel && run_kernel(task, {operands, outputs, task.attributes}, arena)) {
      for (int slot : task.mutated) ++slots[slot].storage->version;
    } else {
      fill(outputs, host.compute(at, operands));
    }
    operands.clear();
    for (int slot : task.finished) slots[slot].storage.reset();
  }

  for (int slot : outputs_) operands.push_back(slots[slot]);
  return operands;
}

}  // namespace sampan
