// All that the C++ code asks of the operating system. What only Linux has comes with a portable
// path, which the variable SAMPAN_PORTABLE forces.
#pragma once

#include <cstddef>
#include <string>

#include "runtime/api.h"

namespace sampan::platform {

SAMPAN_API bool is_portable();

// Page-aligned memory that goes back to the system when it is freed, or null. One thread at a time
// may allocate.
void* allocate_pages(size_t bytes);
void free_pages(void* data, size_t bytes);

// Maps a file for reading and writing. On failure it returns null and sets errno.
SAMPAN_API void* map_shared(int descriptor, size_t bytes);
SAMPAN_API void unmap_shared(void* data, size_t bytes);

// Any of the handlers may be null.
void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Leaves Ctrl-C to the other threads.
void block_interrupts();

// Throws if the library cannot be loaded.
void load_library(const std::string& path);

// Whether the processor has dot products of bytes (VNNI, or Arm's) for its vectors of this size.
SAMPAN_API bool has_dot_products(int vector_bits);

// Whether it has AVX512-BF16 or Arm's BFMMLA, and they outrun its float32 multiply-adds.
SAMPAN_API bool has_bfloat16_dot_products();

// Whether the processor has AMX and the system can save its registers.
bool has_tile_unit();
// Asks the system to let this process use AMX.
bool request_tile_unit();

}  // namespace sampan::platform
