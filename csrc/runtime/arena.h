#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>
#include <vector>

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

// The same, for buffers that threads divide evenly. Buffers that share a place have one midpoint,
// so a thread mostly writes over what it had itself. To write a line that another core has read
// takes several times as long, if the two share no cache.
class CenteredLayout {
 public:
  // Returns the place of a new buffer. A place grows to the largest buffer that it ever has.
  size_t take(size_t bytes);
  void give(size_t place) { idle_.emplace(widths_[place], place); }

  size_t size() const { return size_; }
  // A buffer starts `half(bytes)` before the midpoint of its place, and is then aligned.
  std::vector<size_t> midpoints() const;
  static size_t half(size_t bytes);

 private:
  std::vector<size_t> widths_;
  std::set<std::pair<size_t, size_t>> idle_;  // As width and place.
  size_t size_ = 0;
};

}  // namespace sampan
