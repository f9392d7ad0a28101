#include "runtime/platform.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <cstdint>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <utility>

namespace sampan::platform {
namespace {

constexpr std::align_val_t kPage{4096};

size_t whole_pages(size_t bytes) {
  static const size_t page = sysconf(_SC_PAGESIZE);
  return (bytes + page - 1) / page * page;
}

#ifdef __linux__
constexpr size_t kHugePage = 2 << 20;

// Memory that starts on a huge page, and asks for those.
char* map_huge(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* data = static_cast<char*>(mapped) + before;
  if (before) munmap(mapped, before);
  munmap(data + bytes, kHugePage - before);
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

// The system fills a huge page several times as fast as 512 small ones, so small blocks are cut
// from a common region. Each can still be unmapped alone.
char* cut_from_region(size_t bytes) {
  constexpr size_t kRegion = 16 * kHugePage;
  static char* next = nullptr;
  static size_t left = 0;
  if (bytes > left) {
    if (left) munmap(next, left);
    next = map_huge(kRegion);
    left = next ? kRegion : 0;
    if (!next) return map_huge(bytes);
  }
  left -= bytes;
  return std::exchange(next, next + bytes);
}
#endif

}  // namespace

bool is_portable() {
#ifdef __linux__
  // Read once, since memory must be freed as it was allocated.
  static const bool is_forced = [] {
    const char* value = std::getenv("SAMPAN_PORTABLE");
    return value && std::string(value) == "1";
  }();
  return is_forced;
#else
  return true;
#endif
}

void* allocate_pages(size_t bytes) {
#ifdef __linux__
  if (!is_portable()) {
    bytes = whole_pages(bytes);
    return bytes < kHugePage ? cut_from_region(bytes) : map_huge(bytes);
  }
#endif
  return operator new(bytes, kPage, std::nothrow);
}

void free_pages(void* data, size_t bytes) {
  if (is_portable()) return operator delete(data, kPage);
  munmap(data, whole_pages(bytes));
}

void* map_shared(int descriptor, size_t bytes) {
  int flags = MAP_SHARED;
#ifdef __linux__
  if (!is_portable()) flags |= MAP_POPULATE;  // One call is cheaper than a fault a page.
#endif
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  return data == MAP_FAILED ? nullptr : data;
}

void unmap_shared(void* data, size_t bytes) { munmap(data, bytes); }

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

void block_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void load_library(const std::string& path) {
  if (!dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    throw std::runtime_error(std::string("Cannot load the kernels: ") + dlerror());
  }
}

bool has_dot_products([[maybe_unused]] int vector_bits) {
#if defined(__x86_64__) && defined(__linux__)
  // Read once, since a virtual machine traps the instruction.
  static const auto has_feature = [](unsigned subleaf, int word, int bit) {
    unsigned words[4];
    return __get_cpuid_count(7, subleaf, words, words + 1, words + 2, words + 3) &&
           words[word] >> bit & 1;
  };
  static const bool has_256 = has_feature(1, 0, 4), has_512 = has_feature(0, 2, 11);
  return !is_portable() && ((vector_bits == 256 && has_256) || (vector_bits == 512 && has_512));
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif defined(__aarch64__) && defined(__linux__)
  return !is_portable() && getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}

bool has_bfloat16_dot_products() {
  static const bool has_them = [] {
#if defined(__x86_64__) && defined(__linux__)
    // Intel's cores do no more products a cycle with it than with FMA.
    unsigned features, unused;
    return __builtin_cpu_is("amd") &&
           __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) && features >> 5 & 1;
#elif defined(__aarch64__) && defined(__linux__)
    constexpr unsigned long kBfloat16 = 1 << 14;  // HWCAP2_BF16, which older systems lack.
    return (getauxval(AT_HWCAP2) & kBfloat16) != 0;
#else
    return false;
#endif
  }();
  return has_them && !is_portable();
}

#if defined(__x86_64__) && defined(__linux__)
// From Linux's asm/prctl.h, which older systems lack.
constexpr int kGetSupportedState = 0x1021, kRequestState = 0x1023, kTileData = 18;

bool has_tile_unit() {
  constexpr unsigned kTilesOfBfloat16AndInt8 = 1 << 24 | 1 << 22 | 1 << 25;
  unsigned unused, features;
  uint64_t states = 0;
  return !is_portable() && __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) &&
         (features & kTilesOfBfloat16AndInt8) == kTilesOfBfloat16AndInt8 &&
         syscall(SYS_arch_prctl, kGetSupportedState, &states) == 0 && states >> kTileData & 1;
}

bool request_tile_unit() {
  return !is_portable() && syscall(SYS_arch_prctl, kRequestState, kTileData) == 0;
}
#else
bool has_tile_unit() { return false; }
bool request_tile_unit() { return false; }
#endif

}  // namespace sampan::platform
