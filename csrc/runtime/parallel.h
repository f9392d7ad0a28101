#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/api.h"

namespace sampan {

SAMPAN_API int thread_count();
SAMPAN_API void set_thread_count(int count);
// Caps `thread_count` for the calling thread, or with 0 lifts the cap. Returns the previous one.
SAMPAN_API int swap_thread_limit(int limit);

namespace detail {
using Task = void (*)(const void* context, int64_t index);
SAMPAN_API void run_tasks(int64_t count, Task task, const void* context);
}  // namespace detail

// Calls `body(index)` for each index in [0, count) and rethrows the first exception.
//
// When the pool is busy, as in a nested call or one from a second Python thread, the caller runs
// the same tasks alone. So a result may depend on the tasks, but not on who ran them.
template <class Body>
void parallel_tasks(int64_t count, const Body& body) {
  if (count == 1) return body(0);
  detail::run_tasks(
      count, [](const void* context, int64_t i) { (*static_cast<const Body*>(context))(i); },
      &body);
}

// How many threads `count` items keep busy, if each needs `grain` of them to be worth waking.
inline int64_t task_count(int64_t count, int64_t grain) {
  return count < 2 * grain ? 1 : std::min<int64_t>(count / grain, thread_count());
}

// Splits [0, count) evenly into ranges of at least `grain`, and calls `body(begin, end)` on each.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  const int64_t tasks = task_count(count, std::max<int64_t>(grain, 1));
  parallel_tasks(tasks, [&](int64_t i) { body(count * i / tasks, count * (i + 1) / tasks); });
}

// Elements that a memory-bound loop needs per thread: a few microseconds, to repay the hand-over.
inline constexpr int64_t kMemoryGrain = 16384;

}  // namespace sampan
