#include "runtime/arena.h"

namespace sampan {

size_t ArenaLayout::take(size_t bytes) {
  if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
    const auto [room, offset] = *fit;
    remove(gaps_.find(offset));
    if (room > bytes) give(offset + bytes, room - bytes);
    return offset;
  }
  size_t offset = size_;
  if (!gaps_.empty()) {
    const Gap last = std::prev(gaps_.end());
    if (last->first + last->second == size_) {
      offset = last->first;
      remove(last);
    }
  }
  size_ = offset + bytes;
  return offset;
}

void ArenaLayout::give(size_t offset, size_t bytes) {
  if (const Gap next = gaps_.find(offset + bytes); next != gaps_.end()) {
    bytes += next->second;
    remove(next);
  }
  if (Gap before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    if (--before; before->first + before->second == offset) {
      offset = before->first;
      bytes += before->second;
      remove(before);
    }
  }
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void ArenaLayout::remove(Gap gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace sampan
