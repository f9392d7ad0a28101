#pragma once

#include <cstdint>
#include <optional>

#include "runtime/allocator.h"

namespace sampan {

// Returns at least `count` floats, which last until this thread asks for more. Unlike a Scratch,
// they were not last in another core's cache.
inline float* thread_buffer(int64_t count) {
  // More than a cache holds is kept only for as long as it is asked for.
  constexpr int64_t kMostKept = 1 << 20;
  thread_local std::optional<Scratch<>> buffer;
  thread_local int64_t size = 0;
  if (count > size || (size > kMostKept && count <= kMostKept)) {
    size = 0;  // In case it throws.
    buffer.emplace(count);
    size = count;
  }
  return buffer->data();
}

}  // namespace sampan
