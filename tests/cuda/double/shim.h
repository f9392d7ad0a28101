// Runs CUDA kernels on the host. Blocks run one after another, and a block's threads are fibers
// that take turns from barrier to barrier.
#include <math.h>
#include <ucontext.h>

#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static

static struct {
  unsigned x;
} threadIdx, blockIdx, gridDim;

static float __int_as_float(int bits) {
  float value;
  return std::memcpy(&value, &bits, sizeof value), value;
}

static void atomicAdd(float* target, float value) { *target += value; }

namespace shim {

struct Fiber {
  ucontext_t context;
  bool is_done;
  char stack[1 << 15];
};

static ucontext_t scheduler;
static Fiber fibers[1024];
static std::function<void()> work;

// Returns false if some threads ended while others waited, which hangs a GPU.
static bool run_block(unsigned threads) {
  for (unsigned at = 0; at < threads; ++at) {
    Fiber& fiber = fibers[at];
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    fiber.context.uc_link = &scheduler;
    fiber.is_done = false;
    makecontext(&fiber.context, +[] { work(), fibers[threadIdx.x].is_done = true; }, 0);
  }
  // The order flips at each barrier, so that a missing one shows.
  for (unsigned done = 0, turn = 0;; ++turn) {
    for (unsigned at = 0; at < threads; ++at) {
      threadIdx.x = turn % 2 ? threads - 1 - at : at;
      swapcontext(&scheduler, &fibers[threadIdx.x].context);
      done += fibers[threadIdx.x].is_done;
    }
    if (done) return done == threads;
  }
}

// The size of a parameter, or minus that of what it points to, with 100 more for floats.
template <class T>
constexpr long code_of() {
  using Element = std::remove_pointer_t<T>;
  return (sizeof(Element) + 100 * std::is_floating_point_v<Element>)*(std::is_pointer_v<T> ? -1
                                                                                           : 1);
}

template <class... Parameters, size_t... kAt>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<kAt...>) {
  kernel(*static_cast<Parameters*>(arguments[kAt])...);
}

template <class... Parameters>
const char* launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                   void** arguments, const long* codes, size_t count) {
  if (std::vector<long>{code_of<Parameters>()...} != std::vector<long>(codes, codes + count)) {
    return "The arguments are not of the parameters' types.";
  }
  work = [=] { call(kernel, arguments, std::index_sequence_for<Parameters...>()); };
  for (gridDim.x = blocks, blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    if (!run_block(threads)) return "Only some threads reached a barrier.";
  }
  return nullptr;
}

}  // namespace shim

static void __syncthreads() { swapcontext(&shim::fibers[threadIdx.x].context, &shim::scheduler); }

#define LAUNCHER(name)                                                                      \
  extern "C" const char* launch_##name(unsigned blocks, unsigned threads, void** arguments, \
                                       const long* codes, size_t count) {                   \
    return shim::launch(name, blocks, threads, arguments, codes, count);                    \
  }
