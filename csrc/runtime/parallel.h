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
using Piece = void (*)(const void* context, int64_t index, int64_t thread);
SAMPAN_API void run_pieces(int64_t count, int64_t threads, Piece piece, const void* context);

template <class Body, class... Numbers>
void call(const void* body, Numbers... numbers) {
  (*static_cast<const Body*>(body))(numbers...);
}
}  // namespace detail

// Calls `body(index)` for each index in [0, count) and rethrows the first exception.
//
// When the pool is busy, as in a nested call or one from a second Python thread, the caller runs
// the same tasks alone. So a result may depend on the tasks, but not on who ran them.
template <class Body>
void parallel_tasks(int64_t count, const Body& body) {
  if (count == 1) return body(0);
  detail::run_tasks(count, detail::call<Body>, &body);
}

// Calls `body(index, thread)` for each index in [0, count). Each of `threads` starts on a run of
// neighbouring indices, and then helps with the others' runs: cores differ in speed when they are
// of two kinds or have a busy sibling. `thread` may pick buffers, but must not affect a result.
template <class Body>
void parallel_pieces(int64_t count, int64_t threads, const Body& body) {
  if (count <= threads) return parallel_tasks(count, [&](int64_t index) { body(index, index); });
  detail::run_pieces(count, threads, detail::call<Body>, &body);
}

// How many threads `count` items keep busy, if each needs `grain` of them to be worth waking.
inline int64_t task_count(int64_t count, int64_t grain) {
  return count < 2 * grain ? 1 : std::min<int64_t>(count / grain, thread_count());
}

// Splits [0, count) evenly into ranges of at least `grain`, and calls `body(begin, end)` on each.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  // Up to eight pieces to a thread even out its time, if each is long enough to hide its start.
  constexpr int64_t kMostPieces = 8, kGrainsToAPiece = 2;
  grain = std::max<int64_t>(grain, 1);
  const int64_t threads = task_count(count, grain);
  if (threads == 1) return body(0, count);
  const int64_t pieces =
      threads * std::clamp<int64_t>(count / grain / threads / kGrainsToAPiece, 1, kMostPieces);
  parallel_pieces(pieces, threads,
                  [&](int64_t i, int64_t) { body(count * i / pieces, count * (i + 1) / pieces); });
}

// The same with one range to a thread, for a body whose cost does not shrink with its range.
template <class Body>
void parallel_shares(int64_t count, int64_t grain, const Body& body) {
  const int64_t threads = task_count(count, std::max<int64_t>(grain, 1));
  parallel_tasks(threads, [&](int64_t i) { body(count * i / threads, count * (i + 1) / threads); });
}

// How many bands to cut `rows` into, when a band has at most `tallest` and is `across` pieces.
// Pieces that are few must divide evenly among the threads.
inline int64_t band_count(int64_t rows, int64_t tallest, int64_t across, int64_t threads) {
  int64_t count = (rows + tallest - 1) / tallest;
  while (count < rows && count * across % threads != 0 && count * across < 4 * threads) ++count;
  return count;
}

// Elements that a memory-bound loop needs per thread: a few microseconds, to repay the hand-over.
inline constexpr int64_t kMemoryGrain = 16384;

}  // namespace sampan
