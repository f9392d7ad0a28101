// Moves rows that lie at scattered places, where the processor's own prefetching cannot follow.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cpu/simd/simd.h"
#include "runtime/allocator.h"

namespace sampan {

// Fetches the start of the row that a loop will reach some steps later.
class RowPrefetcher {
 public:
  explicit RowPrefetcher(int64_t row_bytes)
      : bytes_(std::min(row_bytes, kMostBytes)),
        distance_(kBytesAhead / std::max<int64_t>(bytes_, kAlignment)) {}

  // How many steps that should be.
  int64_t distance() const { return distance_; }

  void operator()(const void* row) const {
    for (int64_t at = 0; at < bytes_; at += kAlignment) {
      __builtin_prefetch(static_cast<const char*>(row) + at);
    }
  }

 private:
  // The processor follows the rest of a long row by itself.
  static constexpr int64_t kMostBytes = 512, kBytesAhead = 2048;
  int64_t bytes_, distance_;
};

// A memcpy that spares short rows the call.
[[gnu::always_inline]] inline void copy_bytes(const void* source, void* target, int64_t bytes) {
  constexpr int64_t kStep = std::min<int64_t>(sizeof(Vec), 32), kLongRow = 512;
  const char* from = static_cast<const char*>(source);
  char* to = static_cast<char*>(target);
  if (bytes >= 16 && bytes < kStep) {
    std::memcpy(to, from, 16);
    return void(std::memcpy(to + bytes - 16, from + bytes - 16, 16));
  }
  // memcpy is seven times as slow on Zen 3 if the target is a little further into its page.
  const bool is_just_ahead =
      (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from) - 1) % 4096 < 32;
  if (bytes < kStep || (bytes > kLongRow && !is_just_ahead))
    return void(std::memcpy(to, from, bytes));
  for (int64_t at = 0; at < bytes - kStep; at += kStep) std::memcpy(to + at, from + at, kStep);
  std::memcpy(to + bytes - kStep, from + bytes - kStep, kStep);
}

// Lists the `i` of [begin, end) for which `is_owned(i)`, and returns their number. A branch on that
// would be mispredicted half the time.
[[gnu::always_inline]] inline int64_t list_owned(int64_t begin, int64_t end, int64_t* owned,
                                                 const auto& is_owned) {
  int64_t count = 0;
  for (int64_t i = begin; i < end; ++i) {
    owned[count] = i;
    count += is_owned(i);
  }
  return count;
}

}  // namespace sampan
