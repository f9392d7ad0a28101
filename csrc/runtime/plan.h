// A list of kernel calls on arrays of fixed shapes, with its memory laid out in advance.
#pragma once

#include <span>
#include <vector>

#include "runtime/kernel.h"

namespace sampan {

// One call. Arrays are numbered by slot: the inputs, the constants, then each step's outputs.
struct Step {
  static constexpr int kAbsent = -1;  // The slot of an optional input that was left out.

  const Kernel* kernel;  // Null leaves the step to the host.
  Attributes attributes;
  std::vector<int> inputs;
  std::vector<int> mutated;    // The slots that it overwrites.
  std::vector<Array> outputs;  // Without memory.
};

// What a running plan needs of its caller. Either method may throw, which ends the run.
class Host {
 public:
  // Returns the outputs of a step that no kernel could run.
  virtual std::vector<Array> compute(size_t step, std::span<const Array> inputs) = 0;
  // Called before each few microseconds of work, or each longer step.
  virtual void checkpoint() = 0;

 protected:
  ~Host() = default;
};

// A run keeps all of its state to itself, so any number may be under way.
class SAMPAN_API Plan {
 public:
  // Only the shapes and dtypes of `inputs` matter. `outputs` are slots.
  Plan(const std::vector<Array>& inputs, const std::vector<Array>& constants,
       std::vector<Step> steps, std::vector<int> outputs);

  // The results may be views of one another, of inputs and of constants, but never of the arena.
  std::vector<Array> run(std::span<const Array> inputs, Host& host) const;

  size_t arena_bytes() const { return arena_bytes_; }

 private:
  struct Task : Step {
    int first_output = 0;
    int64_t elements = 0;       // A measure of the work.
    std::vector<int> finished;  // The slots that no later step reads.
  };

  static constexpr size_t kOwnMemory = SIZE_MAX;
  static constexpr int kNoDonor = -1;

  struct Lifetimes;

  Lifetimes find_lifetimes() const;
  void choose_donors(const Lifetimes& lifetimes);
  void plan_memory();
  bool run_kernel(const Task& task, const Call& call, const Array& arena) const;

  size_t input_count_;
  std::vector<Array> slots_;     // As a run starts: only the constants have memory.
  std::vector<size_t> offsets_;  // Of each slot in the arena, or kOwnMemory.
  std::vector<int> donors_;      // For each slot, which of its step's inputs it overwrites.
  std::vector<Task> tasks_;
  std::vector<int> outputs_;
  size_t arena_bytes_ = 0;
};

}  // namespace sampan
