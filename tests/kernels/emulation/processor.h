// Has the runtime find every feature that it asks the processor and Linux for, except
// AVX-VNNI, which the AVX2 library would then really use.
#pragma once

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace emulation {

inline int cpuid(unsigned, unsigned subleaf, unsigned* a, unsigned* b, unsigned* c, unsigned* d) {
  constexpr unsigned kAvx512Bf16 = 1 << 5;
  *b = *c = *d = subleaf ? 0 : ~0u;
  *a = subleaf ? kAvx512Bf16 : ~0u;
  return 1;
}

// The two requests about the tile unit, and then all other calls.
inline long syscall(long, int, unsigned long* states) { return *states = ~0ul, 0; }
inline long syscall(long, int, int) { return 0; }
long syscall(long number, auto... arguments) { return ::syscall(number, arguments...); }

}  // namespace emulation

#define __builtin_cpu_is(vendor) true
#define __builtin_cpu_supports(feature) true
#define __get_cpuid_count emulation::cpuid
#define syscall emulation::syscall
