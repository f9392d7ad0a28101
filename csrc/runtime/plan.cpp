#include "runtime/plan.h"

#include <numeric>

#include "runtime/arena.h"

namespace sampan {
namespace {

constexpr int64_t kElementsPerCheckpoint = 16384;
// What starting a kernel costs, in elements.
constexpr int64_t kStepOverhead = 64;
// A larger array is allocated by its step, which can then be named if memory runs out.
constexpr size_t kLargestInArena = size_t{256} << 20;
// A run borrows as much as the graph's largest plan does, unless that is vastly more than it needs.
constexpr size_t kMostSlack = 32, kModestArena = size_t{64} << 20;
// Centering may enlarge an arena by this much or by an eighth, but never more than double it.
constexpr size_t kCenteringBytes = size_t{12} << 20;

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

Array sized(const ScheduledArray& slot, std::span<const int64_t> sizes) {
  if (slot.open.empty()) return slot.array;
  Dims shape = slot.array.shape;
  for (const auto [axis, size] : slot.open) shape[axis] = sizes[size];
  if (std::ranges::min(shape) < 0) throw std::invalid_argument("A plan has a negative size.");
  return Array::describe(shape, slot.array.dtype);
}

}  // namespace

Plan::Plan(std::shared_ptr<const Schedule> schedule, std::span<const int64_t> sizes)
    : schedule_(std::move(schedule)) {
  slots_.reserve(schedule_->slots.size());
  for (const ScheduledArray& slot : schedule_->slots) slots_.push_back(sized(slot, sizes));
  choose_kernels(sizes);
  plan_memory();
}

// For asking a kernel, which tells an absent input from the others by their storage.
Call Plan::describe_call(size_t at, std::vector<Array>& operands) {
  static Storage present(0);
  const Task& task = schedule_->tasks[at];
  operands.clear();
  for (int slot : task.inputs) {
    Array& operand =
        slot == Step::kAbsent ? operands.emplace_back() : operands.emplace_back(slots_[slot]);
    if (slot != Step::kAbsent) operand.storage = {std::shared_ptr<void>(), &present};
  }
  const auto outputs = std::span(slots_).subspan(task.first_output, task.output_count);
  return {operands, outputs, *choices_[at].attributes};
}

void Plan::choose_kernels(std::span<const int64_t> sizes) {
  std::vector<Array> operands;
  choices_.reserve(schedule_->tasks.size());
  for (const Task& task : schedule_->tasks) {
    choices_.push_back({task.kernel, task.attributes_for(sizes), kStepOverhead});
    if (!task.kernel || task.is_view()) continue;
    Choice& choice = choices_.back();
    const Call call = describe_call(choices_.size() - 1, operands);
    bool has_elements = true;
    const auto count = [&](const Array& array) {
      const int64_t elements = array.numel();
      has_elements &= elements > 0;
      choice.elements += std::min(elements, kElementsPerCheckpoint);
    };
    std::ranges::for_each(call.inputs, count);
    std::ranges::for_each(call.outputs, count);
    if (task.is_open && !(has_elements && task.kernel->accepts(call))) choice.kernel = nullptr;
  }
}

// Marks the slots that a kernel makes, and that neither the host nor the caller sees.
std::vector<bool> Plan::find_private() const {
  const std::vector<int>& owners = schedule_->owners;
  std::vector<bool> is_private(slots_.size());
  for (size_t at = 0; at < choices_.size(); ++at) {
    const Task& task = schedule_->tasks[at];
    if (choices_[at].kernel) {
      std::fill_n(is_private.begin() + task.first_output, task.output_count, !task.is_view());
      continue;
    }
    for (int slot : task.inputs) {
      if (slot != Step::kAbsent) is_private[owners[slot]] = false;
    }
  }
  for (int slot : schedule_->outputs) is_private[owners[slot]] = false;
  return is_private;
}

// Writing over an input that has just been read spares the cache a second copy.
void Plan::choose_donors(const std::vector<bool>& is_private) {
  std::vector<Array> operands;
  donors_.assign(slots_.size(), kNoDonor);
  for (size_t at = 0; at < choices_.size(); ++at) {
    const Task& task = schedule_->tasks[at];
    for (int input : task.spare) {
      if (!is_private[task.inputs[input]]) continue;
      const Call call = describe_call(at, operands);
      for (int output = 0; output < task.output_count; ++output) {
        const Array& result = call.outputs[output];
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
  const std::vector<Task>& tasks = schedule_->tasks;
  const std::vector<bool> is_private = find_private();
  choose_donors(is_private);

  // A buffer passes from donor to donor, and is in the arena if the last slot to have it may be.
  std::vector<int> heirs(slots_.size());
  std::iota(heirs.begin(), heirs.end(), 0);
  for (auto task = tasks.rbegin(); task != tasks.rend(); ++task) {
    for (int slot = task->first_output; slot < task->first_output + task->output_count; ++slot) {
      if (donors_[slot] != kNoDonor) heirs[task->inputs[donors_[slot]]] = heirs[slot];
    }
  }
  ArenaLayout compact;
  CenteredLayout centered;
  std::vector<int> firsts(slots_.size(), kNoDonor);  // For an heir, the slot that took its buffer.
  std::vector<size_t> places(slots_.size());
  offsets_.assign(slots_.size(), kOwnMemory);
  for (const Task& task : tasks) {
    for (int slot = task.first_output; slot < task.first_output + task.output_count; ++slot) {
      if (!is_private[heirs[slot]] || donors_[slot] != kNoDonor) continue;
      if (const size_t bytes = padded_bytes(slots_[slot]); bytes <= kLargestInArena) {
        offsets_[slot] = compact.take(bytes);
        places[slot] = centered.take(bytes);
        firsts[heirs[slot]] = slot;
      }
    }
    for (int slot : task.finished) {
      if (firsts[slot] == kNoDonor) continue;
      compact.give(offsets_[firsts[slot]], padded_bytes(slots_[slot]));
      centered.give(places[firsts[slot]]);
    }
  }
  arena_bytes_ = compact.size();
  // Buffers of int8 among floats fill their places less evenly, so they are allowed twice as much.
  const bool has_int8 = std::ranges::any_of(
      firsts, [&](int slot) { return slot != kNoDonor && slots_[slot].dtype == DType::kInt8; });
  const size_t allowance = kCenteringBytes << has_int8;
  if (centered.size() <= arena_bytes_ + std::clamp(allowance, arena_bytes_ / 8, arena_bytes_)) {
    arena_bytes_ = centered.size();
    const std::vector<size_t> midpoints = centered.midpoints();
    for (const int slot : firsts) {
      if (slot == kNoDonor) continue;
      offsets_[slot] = midpoints[places[slot]] - CenteredLayout::half(padded_bytes(slots_[slot]));
    }
  }
  // A race can only lose a larger size, and each run takes at least its own.
  if (arena_bytes_ > schedule_->largest_arena) schedule_->largest_arena = arena_bytes_;
}

// Returns false if the step is left to the host, which knows how to word the error.
bool Plan::run_kernel(size_t at, const Call& call, const Array& arena) const {
  const Task& task = schedule_->tasks[at];
  for (size_t i = 0; i < call.outputs.size() && !task.is_view(); ++i) {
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
  fill(std::span(slots).first(schedule_->input_count), inputs);
  // It comes from the allocator's cache, so an idle plan holds no memory. Plans that ask for one
  // size get one block, whose pages are already there.
  const size_t bytes = std::clamp(schedule_->largest_arena.load(), arena_bytes_,
                                  std::max(kMostSlack * arena_bytes_, kModestArena));
  const Array arena = Array::empty({static_cast<int64_t>(bytes)}, DType::kUInt8);
  const Array absent;

  int64_t elements = 0;
  for (size_t at = 0; at < choices_.size(); ++at) {
    const Task& task = schedule_->tasks[at];
    const Choice& choice = choices_[at];
    if ((elements += choice.elements) >= kElementsPerCheckpoint) {
      elements = 0;
      host.checkpoint();
    }
    for (int slot : task.inputs) operands.push_back(slot == Step::kAbsent ? absent : slots[slot]);
    const auto outputs = std::span(slots).subspan(task.first_output, task.output_count);
    if (choice.kernel && run_kernel(at, {operands, outputs, *choice.attributes}, arena)) {
      for (int slot : task.mutated) ++slots[slot].storage->version;
    } else {
      fill(outputs, host.compute(at, operands));
    }
    operands.clear();
    for (int slot : task.finished) slots[slot].storage.reset();
  }

  for (int slot : schedule_->outputs) operands.push_back(slots[slot]);
  return operands;
}

}  // namespace sampan
