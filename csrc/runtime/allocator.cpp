#include "runtime/allocator.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "runtime/platform.h"

namespace sampan {
namespace {

// malloc reuses smaller blocks well, and hands larger ones back to the system too eagerly.
constexpr size_t kSmallestCached = 64 << 10;
// The blocks that a smaller request outgrows take too little memory to matter.
constexpr size_t kSmallestOutgrown = 1 << 20;
// How many idle blocks of a size a thread looks through for one that it has had before.
constexpr size_t kMostSearched = 32;
// Idle blocks may take the total to 1.5 times the peak in use, plus this much.
constexpr size_t kCacheAllowance = 16 << 20;
// A block that stays idle for this many requests goes back to the system, so a spike does not last.
// The limit grows towards the second number in a program whose steps turn out to be longer.
constexpr uint64_t kFirstIdleLimit = 1 << 12, kLongestIdleLimit = 1 << 17;
// Small blocks are not cached, but this many of them count as this many requests.
constexpr unsigned kSmallBatch = 1024, kSmallBatchRequests = 64;

[[noreturn]] void fail(size_t bytes) {
  throw OutOfMemory("Cannot allocate " + std::to_string(bytes) + " bytes for a tensor.");
}

// Eight sizes per power of two waste at most an eighth, and let near sizes share blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

class Cache {
 public:
  // Never destroyed, since tensors can outlive static destructors.
  static Cache& instance() {
    static Cache* const cache = [] {
      constexpr auto unlock = [] { instance().mutex_.unlock(); };
      platform::at_fork([] { instance().mutex_.lock(); }, unlock, unlock);
      return new Cache;
    }();
    return *cache;
  }

  // It may raise `bytes` to the size of the block.
  void* take(size_t& bytes) {
    std::lock_guard lock(mutex_);
    void* data = reuse(bytes);
    if (!data) {
      learn_idle_limit(bytes);
      data = reuse_larger(bytes);
    }
    if (!data) {
      const size_t live = stats_.live + bytes;
      const size_t peak = std::max(stats_.peak, live);
      release_outgrown(bytes);
      shrink_to(peak + peak / 2 + kCacheAllowance - live);
      data = platform::allocate_pages(bytes);
    }
    if (!data) {
      shrink_to(0);
      data = platform::allocate_pages(bytes);
    }
    if (!data) fail(bytes);
    takers_[data] = std::this_thread::get_id();
    stats_.live += bytes;
    stats_.peak = std::max(stats_.peak, stats_.live);
    advance(1);
    return data;
  }

  void count_small_batch() {
    std::lock_guard lock(mutex_);
    advance(kSmallBatchRequests);
  }

  void give(void* data, size_t bytes) {
    std::lock_guard lock(mutex_);
    by_size_[bytes].push_back(by_age_.insert(by_age_.end(), {data, bytes, requests_}));
    stats_.live -= bytes;
    stats_.cached += bytes;
  }

  MemoryStats stats() {
    std::lock_guard lock(mutex_);
    return stats_;
  }

  void clear() {
    std::lock_guard lock(mutex_);
    shrink_to(0);
    stats_.peak = stats_.live;
    idle_limit_ = kFirstIdleLimit;
    largest_ = kSmallestOutgrown;
    expired_.clear();
  }

 private:
  struct Idle {
    void* data;
    size_t bytes;
    uint64_t since;
  };

  void advance(uint64_t requests) {
    requests_ += requests;
    while (!by_age_.empty() && requests_ - by_age_.front().since > idle_limit_) {
      expired_[by_age_.front().bytes] = by_age_.front().since;
      release_oldest();
    }
  }

  // A miss on a size that has expired shows how long the program goes between its uses.
  void learn_idle_limit(size_t bytes) {
    const auto expired = expired_.extract(bytes);
    const uint64_t wanted = expired ? 2 * (requests_ - expired.mapped()) : 0;
    if (wanted <= kLongestIdleLimit) idle_limit_ = std::max(idle_limit_, wanted);
  }

  // The block freed last is the likeliest to be in the processor's cache. But threads that take
  // buffers side by side must not swap them, since another core's cache may be as far as memory.
  void* reuse(size_t bytes) {
    auto& blocks = by_size_[bytes];
    if (blocks.empty()) return nullptr;
    const auto recent = blocks.rbegin() + std::min<size_t>(blocks.size(), kMostSearched);
    const auto own = std::find_if(blocks.rbegin(), recent, [&](auto idle) {
      return takers_[idle->data] == std::this_thread::get_id();
    });
    const auto chosen = own == recent ? blocks.end() - 1 : own.base() - 1;
    void* data = (*chosen)->data;
    by_age_.erase(*chosen);
    blocks.erase(chosen);
    stats_.cached -= bytes;
    return data;
  }

  // When shapes vary, the cache would otherwise fill up with a block of every size.
  void* reuse_larger(size_t& bytes) {
    for (size_t size = size_class(bytes + 1);
         size <= 2 * bytes && stats_.live + size <= stats_.peak; size = size_class(size + 1)) {
      if (void* data = reuse(size)) {
        bytes = size;
        return data;
      }
    }
    return nullptr;
  }

  // The largest request so far often stands for one that was a little smaller, as a plan's arena
  // does when inputs grow. If that size is wanted after all, it costs page faults once.
  void release_outgrown(size_t bytes) {
    if (bytes <= largest_) return;
    largest_ = bytes;
    for (size_t size = size_class(bytes / 4); size < bytes; size = size_class(size + 1)) {
      if (const auto found = by_size_.find(size);
          found != by_size_.end() && !found->second.empty()) {
        release_oldest(found->second);
      }
    }
  }

  void release_oldest() { release_oldest(by_size_[by_age_.front().bytes]); }

  void release_oldest(std::vector<std::list<Idle>::iterator>& blocks) {
    const Idle oldest = *blocks.front();
    by_age_.erase(blocks.front());
    blocks.erase(blocks.begin());
    takers_.erase(oldest.data);
    platform::free_pages(oldest.data, oldest.bytes);
    stats_.cached -= oldest.bytes;
  }

  void shrink_to(size_t limit) {
    while (stats_.cached > limit) release_oldest();
  }

  std::mutex mutex_;
  std::list<Idle> by_age_;
  std::unordered_map<size_t, std::vector<std::list<Idle>::iterator>> by_size_;
  std::unordered_map<void*, std::thread::id> takers_;  // Who last asked for each block.
  MemoryStats stats_;
  size_t largest_ = kSmallestOutgrown;
  uint64_t requests_ = 0, idle_limit_ = kFirstIdleLimit;
  std::unordered_map<size_t, uint64_t> expired_;  // When a size was last in use.
};

}  // namespace

Block::Block(size_t bytes) {
  if (bytes > PTRDIFF_MAX / 2) fail(bytes);
#ifdef __SANITIZE_ADDRESS__
  // The cache and the slack below would hide a stray access from AddressSanitizer.
  if (posix_memalign(&allocation_, kAlignment, bytes)) fail(bytes);
  data_ = allocation_;
  return;
#endif
  if (bytes >= kSmallestCached) {
    bytes_ = size_class(bytes);
    data_ = allocation_ = Cache::instance().take(bytes_);
    return;
  }
  thread_local unsigned small_blocks = 0;
  if (++small_blocks % kSmallBatch == 0) Cache::instance().count_small_batch();
  // Aligning by hand keeps to malloc's per-thread fast path, which aligned_alloc leaves.
  allocation_ = std::malloc(bytes + kAlignment);
  if (!allocation_) fail(bytes);
  const size_t padding = -reinterpret_cast<uintptr_t>(allocation_) % kAlignment;
  data_ = static_cast<char*>(allocation_) + padding;
}

Block::~Block() {
  if (bytes_) {
    Cache::instance().give(allocation_, bytes_);
  } else {
    std::free(allocation_);
  }
}

MemoryStats memory_stats() { return Cache::instance().stats(); }

void empty_cache() { Cache::instance().clear(); }

}  // namespace sampan
