// Runs a kernel on the host. Blocks run one after another, and a block's threads are fibers that
// take turns from barrier to barrier. The order of the turns varies, so that a missing one shows.
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

namespace {

constexpr unsigned kWarp = 32, kMostThreads = 1024;

enum State { kDone, kAtBarrier, kAtShuffle };

struct Fiber {
  jmp_buf place;
  State state;
  bool is_started;
  unsigned long long offered;
  alignas(16) char stack[1 << 15];
};

Fiber fibers[kMostThreads];
jmp_buf scheduler;
void (*kernel)(void**);
void** arguments;
const char* failure;

}  // namespace

extern "C" {
struct {
  unsigned x;
} threadIdx, blockIdx;
}

namespace {

void pause(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  if (!_setjmp(fiber.place)) _longjmp(scheduler, 1);
}

void serve() {
  for (;;) kernel(arguments), pause(kDone);
}

// Switching contexts costs a system call, so it only starts a fiber.
__attribute__((noinline)) void resume(unsigned thread) {
  Fiber& fiber = fibers[threadIdx.x = thread];
  if (_setjmp(scheduler)) return;
  if (fiber.is_started) _longjmp(fiber.place, 1);
  fiber.is_started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack, context.uc_stack.ss_size = sizeof fiber.stack;
  makecontext(&context, serve, 0);
  setcontext(&context);
}

// Runs a warp up to the next barrier of the block, or to its end.
State run_warp(unsigned first, unsigned& turn) {
  for (;;) {
    ++turn;
    for (unsigned lane = 0; lane < kWarp; ++lane) resume(first + (turn % 2 ? lane : kWarp - 1 - lane));
    const State state = fibers[first].state;
    for (unsigned lane = 0; lane < kWarp; ++lane) {
      if (fibers[first + lane].state != state) failure = "A warp's threads parted at a barrier.";
    }
    if (failure || state != kAtShuffle) return state;
  }
}

void run_block(unsigned threads) {
  const unsigned warps = threads / kWarp;
  for (unsigned round = blockIdx.x, turn = 0; !failure; ++round) {
    unsigned done = 0;
    for (unsigned at = 0; at < warps && !failure; ++at) {
      done += run_warp(kWarp * (round % 2 ? at : warps - 1 - at), turn) == kDone;
    }
    if (done == warps) return;
    if (done) failure = "Only some warps reached a barrier.";
  }
}

}  // namespace

extern "C" {

void __syncthreads() { pause(kAtBarrier); }

unsigned long long shim_shuffle(unsigned long long value, unsigned distance) {
  fibers[threadIdx.x].offered = value;
  pause(kAtShuffle);
  value = fibers[threadIdx.x ^ distance % kWarp].offered;
  pause(kAtShuffle);
  return value;
}

float from_half_bits(unsigned short bits) {
  _Float16 value;
  return memcpy(&value, &bits, sizeof bits), value;
}

unsigned short to_half_bits(float single) {
  const _Float16 value = single;
  unsigned short bits;
  return memcpy(&bits, &value, sizeof bits), bits;
}

// Kernels are compiled with -fsanitize=alignment, since a GPU faults on what the host allows.
void __ubsan_handle_type_mismatch_v1(void*, void*) { failure = "An access was misaligned."; }

// Returns what went wrong, or null.
const char* shim_launch(void (*call)(void**), unsigned blocks, unsigned threads, void** given) {
  kernel = call, arguments = given, failure = nullptr;
  // Backwards, which a GPU may do too.
  for (unsigned left = blocks; left && !failure; --left) blockIdx.x = left - 1, run_block(threads);
  for (unsigned at = 0; failure && at < threads; ++at) fibers[at].is_started = false;
  return failure;
}
}
