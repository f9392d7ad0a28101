#include "runtime/arena.h"

#include "runtime/allocator.h"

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

size_t CenteredLayout::half(size_t bytes) {
  return (bytes + 2 * kAlignment - 1) / (2 * kAlignment) * kAlignment;
}

size_t CenteredLayout::take(size_t bytes) {
  // A small buffer that lives long must not keep a large place from the next large one.
  constexpr size_t kMostWaste = 8;
  const size_t width = 2 * half(bytes);
  auto found = idle_.lower_bound({width, 0});
  if (found == idle_.end() || found->first > kMostWaste * width) {
    found = found == idle_.begin() ? idle_.end() : std::prev(found);
  }
  size_t place = widths_.size();
  if (found == idle_.end()) {
    widths_.push_back(0);
  } else {
    place = found->second;
    idle_.erase(found);
  }
  if (width > widths_[place]) size_ += width - std::exchange(widths_[place], width);
  return place;
}

std::vector<size_t> CenteredLayout::midpoints() const {
  std::vector<size_t> result;
  result.reserve(widths_.size());
  size_t start = 0;
  for (const size_t width : widths_) {
    result.push_back(start + width / 2);
    start += width;
  }
  return result;
}

}  // namespace sampan
