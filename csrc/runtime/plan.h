// A schedule at one choice of its sizes, with its kernels chosen and its memory laid out.
#pragma once

#include <span>
#include <vector>

#include "runtime/schedule.h"

namespace sampan {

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
  // Kernels do not validate, so inference must have accepted every step at these sizes.
  Plan(std::shared_ptr<const Schedule> schedule, std::span<const int64_t> sizes);

  // The results may be views of one another, of inputs and of constants, but never of the arena.
  std::vector<Array> run(std::span<const Array> inputs, Host& host) const;

  size_t arena_bytes() const { return arena_bytes_; }

 private:
  using Task = Schedule::Task;

  // What the sizes decide of a task.
  struct Choice {
    const Kernel* kernel;
    std::shared_ptr<const Attributes> attributes;
    int64_t elements;  // A measure of the work.
  };

  static constexpr size_t kOwnMemory = SIZE_MAX;
  static constexpr int kNoDonor = -1;

  void choose_kernels(std::span<const int64_t> sizes);
  std::vector<bool> find_private() const;
  void choose_donors(const std::vector<bool>& is_private);
  void plan_memory();
  Call describe_call(size_t at, std::vector<Array>& operands);
  bool run_kernel(size_t at, const Call& call, const Array& arena) const;

  std::shared_ptr<const Schedule> schedule_;
  std::vector<Array> slots_;     // As a run starts: only the constants have memory.
  std::vector<Choice> choices_;  // For each task.
  std::vector<size_t> offsets_;  // Of each slot in the arena, or kOwnMemory.
  std::vector<int> donors_;      // For each slot, which of its step's inputs it overwrites.
  size_t arena_bytes_ = 0;
};

}  // namespace sampan
