#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace sampan {

// Lays out buffers in one block, given the order in which they are taken and given back.
class ArenaLayout {
 public:
  // Returns the offset of a new buffer, in the smallest gap that fits it.
  size_t take(size_t bytes);
  void give(size_t offset, size_t bytes);

  size_t size() const { return size_; }

 private:
  using Gap = std::map<size_t, size_t>::iterator;

  void remove(Gap gap);

  std::map<size_t, size_t> gaps_;                // From offset to size.
  std::set<std::pair<size_t, size_t>> by_size_;  // The same, as size and offset.
  size_t size_ = 0;
};

}  // namespace sampan
