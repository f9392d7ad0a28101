// Keeps what kernels derive from memory that does not change, such as packed weights.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/allocator.h"

namespace sampan {

// Guards the entries of every Memo. A fork waits for it, so that a child never finds it held.
SAMPAN_API std::mutex& memo_mutex();

// Any number of threads may use one. What it hands out lives as long as it does.
class Memo {
 public:
  // All that the derived floats depend on: addresses, sizes and the layout's own constants.
  using Key = std::array<int64_t, 8>;

  explicit Memo(size_t most_floats) : room_(most_floats) {}

  // Returns `count` floats, which `fill(floats)` writes the first time, or null if they do not fit.
  template <class Fill>
  float* get(const Key& key, size_t count, const Fill& fill) {
    std::unique_lock lock(memo_mutex());
    if (const auto found = entries_.find(key); found != entries_.end()) {
      return found->second->data();
    }
    if (count > room_) return nullptr;
    lock.unlock();
    auto entry = std::make_unique<Scratch<>>(count);
    fill(entry->data());
    // Released before a spare `entry` is freed, since a fork may take the allocator's lock first.
    const std::lock_guard again(memo_mutex());
    const auto [position, is_new] = entries_.try_emplace(key, std::move(entry));
    if (is_new) room_ -= std::min(room_, count);
    return position->second->data();
  }

 private:
  std::map<Key, std::unique_ptr<Scratch<>>> entries_;
  size_t room_;
};

// Floats that come from a memo if there is one with room, and are otherwise made afresh.
class Derived {
 public:
  template <class Fill>
  Derived(Memo* memo, const Memo::Key& key, size_t count, const Fill& fill)
      : data_(memo ? memo->get(key, count, fill) : nullptr) {
    if (!data_) fill(data_ = fresh_.emplace(count).data());
  }

  const float* data() const { return data_; }

 private:
  float* data_;
  std::optional<Scratch<>> fresh_;
};

}  // namespace sampan
