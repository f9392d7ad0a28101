#include "runtime/parallel.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/allocator.h"
#include "runtime/platform.h"

namespace sampan {
namespace {

// Long enough to bridge the Python code between two kernels, which a sleep and a wake-up (about
// 50 microseconds) would otherwise add to; short enough that an idle process uses no CPU.
constexpr std::chrono::microseconds kSpinTime{500};

std::atomic<int> wanted_threads{1};
thread_local int thread_limit = 0;

// Returns whether `done()` came true in time. Yielding lets an oversubscribed machine progress.
template <class Condition>
bool spin_until(const Condition& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// Threads claim tasks one at a time, the caller too, so nobody waits for a worker to wake.
class Pool {
 public:
  // Returns false, having done nothing, when another job is running.
  bool try_run(int64_t count, detail::Task task, const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    hire(wanted_threads - 1);
    job_ = {count, task, context};
    unfinished_ = count;
    // The first task is always the caller's, whose cache holds that part of the previous result.
    unclaimed_ = count - 1;
    if (sleepers_ > 0) wake(work_arrived_);
    run(0);
    work();
    while (unfinished_ > 0) wait(job_finished_, [&] { return unfinished_ == 0; });
    const std::exception_ptr error = std::exchange(error_, nullptr);
    busy_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  struct Job {
    int64_t count;
    detail::Task task;
    const void* context;
  };

  void hire(int workers) {
    try {
      for (; workers_ < workers; ++workers_) std::thread(&Pool::serve, this, workers_).detach();
    } catch (const std::system_error&) {
      // At the process's thread limit, those already running do the work.
    }
  }

  void serve(int worker) {
    platform::block_interrupts();
    const auto has_work = [&] { return unclaimed_ > 0; };
    while (true) {
      // One that wakes too late for a job spins for the next, unless it is no longer wanted.
      if (worker + 1 < wanted_threads) {
        wait(work_arrived_, has_work);
        work();
      } else {
        sleep(work_arrived_, [] { return false; });
      }
    }
  }

  void work() {
    for (int64_t left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      // The job is read after the claim, when it can no longer be replaced.
      run(job_.count - left);
      left = unclaimed_;
    }
  }

  void run(int64_t index) {
    try {
      job_.task(job_.context, index);
    } catch (...) {
      std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
    if (--unfinished_ == 0 && sleepers_ > 0) wake(job_finished_);
  }

  // May return early, so callers check again.
  template <class Condition>
  void wait(std::condition_variable& event, const Condition& done) {
    if (!spin_until(done)) sleep(event, done);
  }

  template <class Condition>
  void sleep(std::condition_variable& event, const Condition& done) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    if (!done()) event.wait(lock);
    --sleepers_;
  }

  void wake(std::condition_variable& event) {
    {
      std::lock_guard lock(mutex_);
    }  // A sleeper is now either waiting or yet to check.
    event.notify_all();
  }

  alignas(kAlignment) std::atomic<int64_t> unclaimed_{0};
  Job job_{};
  alignas(kAlignment) std::atomic<int64_t> unfinished_{0};
  alignas(kAlignment) std::atomic<bool> busy_{false};
  std::atomic<int> sleepers_{0};
  int workers_ = 0;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable work_arrived_, job_finished_;
};

// A forked child has the parent's pool but none of its threads, so it abandons it for a new one.
Pool* pool = [] {
  platform::at_fork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

int thread_count() {
  const int wanted = wanted_threads.load(std::memory_order_relaxed);
  return thread_limit > 0 ? std::min(wanted, thread_limit) : wanted;
}

int swap_thread_limit(int limit) { return std::exchange(thread_limit, limit); }

void set_thread_count(int count) { wanted_threads = count; }

void detail::run_tasks(int64_t count, Task task, const void* context) {
  if (count > 1 && thread_count() > 1 && pool->try_run(count, task, context)) return;
  for (int64_t index = 0; index < count; ++index) task(context, index);
}

void detail::run_pieces(int64_t count, int64_t threads, Piece piece, const void* context) {
  // The owner of a run works from its front, and the others from its back.
  struct alignas(kAlignment) Run {
    std::atomic<int64_t> claimed, taken_from_back;
  };
  std::vector<Run> runs(threads);
  parallel_tasks(threads, [&](int64_t thread) {
    for (int64_t distance = 0; distance < threads; ++distance) {
      const int64_t owner = (thread + distance) % threads;
      const int64_t begin = count * owner / threads, end = count * (owner + 1) / threads;
      Run& run = runs[owner];
      for (int64_t next = begin; run.claimed++ < end - begin;) {
        piece(context, owner == thread ? next++ : end - ++run.taken_from_back, thread);
      }
    }
  });
}

}  // namespace sampan
