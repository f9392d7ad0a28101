#pragma once

#include <cstddef>
#include <new>
#include <string>

#include "runtime/api.h"

namespace sampan {

// A cache line, and the widest vector.
inline constexpr size_t kAlignment = 64;

class SAMPAN_API OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// Aligned, uninitialised memory. Large blocks return to a bounded cache, so a steady training
// step takes no page faults.
class SAMPAN_API Block {
 public:
  Block() = default;
  explicit Block(size_t bytes);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  void* data() const { return data_; }

 private:
  void* allocation_ = nullptr;
  void* data_ = nullptr;
  size_t bytes_ = 0;
};

// A kernel's temporary buffer.
template <class T = float>
class Scratch {
 public:
  explicit Scratch(size_t count) : block_(count * sizeof(T)) {}
  T* data() const { return static_cast<T*>(block_.data()); }
  T& operator[](size_t index) const { return data()[index]; }

 private:
  Block block_;
};

// Counts the blocks that are large enough for the cache.
struct MemoryStats {
  size_t live = 0;
  size_t peak = 0;
  size_t cached = 0;
};

SAMPAN_API MemoryStats memory_stats();
SAMPAN_API void empty_cache();

}  // namespace sampan
