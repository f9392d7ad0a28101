#include "runtime/schedule.h"

#include <numeric>

namespace sampan {

std::shared_ptr<const Attributes> Step::attributes_for(std::span<const int64_t> sizes) const {
  if (open_attributes.empty()) return attributes;
  auto all = std::make_shared<Attributes>(*attributes);
  for (auto [name, value, open] : open_attributes) {
    for (const auto [position, size] : open) {
      if (auto* integer = std::get_if<int64_t>(&value)) {
        *integer = sizes[size];
      } else if (auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
        integers->at(position) = sizes[size];
      } else if (auto* reals = std::get_if<std::vector<double>>(&value)) {
        reals->at(position) = sizes[size];
      }
    }
    all->add(std::move(name), std::move(value));
  }
  return all;
}

Schedule::Schedule(std::vector<ScheduledArray> all_slots, size_t input_count,
                   std::vector<Step> steps, std::vector<int> results)
    : slots(std::move(all_slots)),
      input_count(input_count),
      tasks(steps.size()),
      outputs(std::move(results)),
      owners(slots.size()) {
  const size_t never = tasks.size();
  std::vector last_uses(slots.size(), never);  // An owner's counts those of its views.
  std::iota(owners.begin(), owners.end(), 0);
  int next = slots.size();
  for (const Step& step : steps) next -= step.output_count;

  for (size_t at = 0; at < tasks.size(); ++at) {
    Task& task = tasks[at];
    static_cast<Step&>(task) = std::move(steps[at]);
    task.is_open = !task.open_attributes.empty();
    for (task.first_output = next; next < task.first_output + task.output_count; ++next) {
      task.is_open |= !slots.at(next).open.empty();
      if (task.is_view()) owners[next] = owners.at(task.inputs.at(0));
      last_uses[next] = at;
    }
    for (int slot : task.inputs) {
      if (slot == Step::kAbsent) continue;
      task.is_open |= !slots.at(slot).open.empty();
      last_uses[slot] = last_uses[owners[slot]] = at;
    }
  }
  for (int slot : outputs) last_uses.at(slot) = never;

  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (last_uses[slot] != never) tasks[last_uses[slot]].finished.push_back(slot);
  }
  for (size_t at = 0; at < tasks.size(); ++at) {
    Task& task = tasks[at];
    if (!task.kernel || !task.kernel->may_overwrite) continue;
    for (int input = 0; input < std::ssize(task.inputs); ++input) {
      const int slot = task.inputs[input];
      if (slot == Step::kAbsent || last_uses[slot] != at) continue;
      const auto shares = [&](int other) {
        return other != Step::kAbsent && owners[other] == owners[slot];
      };
      if (std::ranges::count_if(task.inputs, shares) == 1) task.spare.push_back(input);
    }
  }
}

}  // namespace sampan
