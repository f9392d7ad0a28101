// Vectors for the few elements of an op call. Each call makes several, and malloc would take a
// sixth of a small op's time.
#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace sampan {

// Keeps freed blocks by size. The GIL guards it.
class FreeList {
 public:
  static void* take(size_t bytes) {
    if (bytes > kLargest) return operator new(bytes);
    Bin& bin = bins_[bin_of(bytes)];
    if (!bin.first) return operator new(bin_of(bytes) * kStep);
    --bin.count;
    return std::exchange(bin.first, bin.first->next);
  }

  static void give(void* block, size_t bytes) {
    if (bytes > kLargest || bins_[bin_of(bytes)].count == kMostKept) return operator delete(block);
    Bin& bin = bins_[bin_of(bytes)];
    bin.first = new (block) Link{bin.first};
    ++bin.count;
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t kMostKept = 0;  // Reuse would hide a stale access.
#else
  static constexpr size_t kMostKept = 256;
#endif
  static constexpr size_t kStep = 64, kLargest = 1024;

  struct Link {
    Link* next;
  };
  struct Bin {
    Link* first;
    size_t count;
  };

  static size_t bin_of(size_t bytes) { return bytes / kStep + 1; }

  static inline Bin bins_[kLargest / kStep + 2];
};

template <class T>
struct FreeListAllocator {
  using value_type = T;

  FreeListAllocator() = default;
  template <class U>
  FreeListAllocator(const FreeListAllocator<U>&) {}

  T* allocate(size_t count) { return static_cast<T*>(FreeList::take(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { FreeList::give(block, count * sizeof(T)); }
  bool operator==(const FreeListAllocator&) const = default;
};

// It may grow or be destroyed only while the GIL is held.
template <class T>
using ShortVector = std::vector<T, FreeListAllocator<T>>;

}  // namespace sampan
