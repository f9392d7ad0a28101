// Works the thread pool from several threads at once, for ThreadSanitizer to watch.
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "runtime/allocator.h"
#include "runtime/parallel.h"

using namespace sampan;

bool sums_add_up(int round) {
  const Scratch<int> values(1 << 15);
  parallel_for(1 << 15, 64, [&](int64_t begin, int64_t end) {
    parallel_for(end - begin, 64, [&](int64_t i, int64_t stop) {
      for (; i < stop; ++i) values[begin + i] = round;
    });
  });
  return std::accumulate(values.data(), values.data() + (1 << 15), 0) == round << 15;
}

// Plain counters, so two threads that share a piece or a number are a race.
bool each_piece_runs_once() {
  std::vector<int> visits(101), done_by(3);
  parallel_pieces(101, 3, [&](int64_t piece, int64_t thread) { ++visits[piece], ++done_by[thread]; });
  return std::ranges::count(visits, 1) == 101 && done_by[0] + done_by[1] + done_by[2] == 101;
}

bool an_exception_arrives() {
  try {
    parallel_tasks(5, [](int64_t i) {
      if (i == 3) throw std::runtime_error("the cause");
    });
  } catch (const std::runtime_error&) {
    return true;
  }
  return false;
}

int main() {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([=] {
      for (int round = 0; round < 300; ++round) {
        if (caller == 0 && round % 20 == 0) set_thread_count(2 + round / 20 % 3);
        // Long enough for the workers to stop spinning and sleep.
        if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
        if (!sums_add_up(round) || !each_piece_runs_once() || !an_exception_arrives()) std::abort();
      }
    });
  }
}
