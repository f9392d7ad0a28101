// A list of kernel calls on arrays whose sizes may be left open, and the lifetimes of those arrays.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/kernel.h"

namespace sampan {

// Says that a number is `sizes[size]`, in the sizes that a plan is made for.
struct OpenSize {
  int position;  // The axis of a shape, or the element of an attribute.
  int size;
};

// An array of the schedule. Only a constant has memory.
struct ScheduledArray {
  Array array;
  std::vector<OpenSize> open;
};

struct OpenAttribute {
  std::string name;
  Attributes::Value value;
  std::vector<OpenSize> open;
};

// One call. Slots are numbered: the inputs, the constants, then each step's outputs.
struct Step {
  static constexpr int kAbsent = -1;  // The slot of an optional input that was left out.

  const Kernel* kernel;                          // Null leaves the step to the host.
  std::shared_ptr<const Attributes> attributes;  // Less the open ones.
  std::vector<OpenAttribute> open_attributes;
  std::vector<int> inputs;
  std::vector<int> mutated;  // The slots that it overwrites.
  int output_count;

  bool is_view() const { return kernel && kernel->is_view; }
  std::shared_ptr<const Attributes> attributes_for(std::span<const int64_t> sizes) const;
};

// All that the plans of one graph have in common.
struct SAMPAN_API Schedule {
  struct Task : Step {
    int first_output = 0;
    bool is_open = false;       // Whether its arrays or its attributes have open sizes.
    std::vector<int> finished;  // The slots that no later step reads.
    std::vector<int> spare;     // The inputs, by position, whose memory nothing else will read.
  };

  // `outputs` are slots.
  Schedule(std::vector<ScheduledArray> slots, size_t input_count, std::vector<Step> steps,
           std::vector<int> outputs);

  std::vector<ScheduledArray> slots;
  size_t input_count;
  std::vector<Task> tasks;
  std::vector<int> outputs;
  std::vector<int> owners;  // The slot whose memory each may share, as a view does.
  mutable std::atomic<size_t> largest_arena = 0;
};

}  // namespace sampan
