// Sorting works on integer keys that are ordered as their elements are, so it is compiled only for
// two widths. NaN is the greatest value, and the two zeros are equal.
#pragma once

#include <vector>

#include "cpu/cast.h"

namespace sampan {

// A contiguous copy of `x` as int32 or int64 keys, in the opposite order if `descending`. Only
// those of one dtype can be compared.
Array sort_keys(const Array& x, bool descending = false);

inline bool has_sort_keys(DType dtype) {
  return Numbers::contains(dtype) || find_conversion(dtype, DType::kInt64);
}

// Sorts stably, and keeps its buffers from line to line.
template <class Key>
class Sorter {
 public:
  struct Item {
    Key key;
    int32_t position;
  };

  explicit Sorter(int64_t capacity) : items_(2 * capacity), capacity_(capacity) {}

  // The keys in order, each with its position. It lasts until the next call.
  const Item* sort(const Key* keys, int64_t count);

 private:
  Scratch<Item> items_;
  int64_t capacity_;
};

}  // namespace sampan
