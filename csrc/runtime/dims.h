#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>

namespace sampan {

// Paddle's limit.
inline constexpr int kMaxRank = 9;

// A shape or strides, stored inline so that making a tensor allocates neither.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) {
    for (int64_t value : values) push_back(value);
  }

  static Dims filled(int rank, int64_t value) {
    Dims dims;
    while (dims.size() < rank) dims.push_back(value);
    return dims;
  }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) {
      throw std::invalid_argument("A tensor has at most " + std::to_string(kMaxRank) +
                                  " dimensions.");
    }
    values_[size_++] = value;
  }

  int size() const { return size_; }
  int64_t& operator[](int64_t axis) { return values_[axis]; }
  int64_t operator[](int64_t axis) const { return values_[axis]; }
  int64_t back() const { return values_[size_ - 1]; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }

  // The product of the axes in [first, last).
  int64_t product(int64_t first, int64_t last) const {
    int64_t total = 1;
    for (int64_t axis = first; axis < last; ++axis) total *= values_[axis];
    return total;
  }
  int64_t product() const { return product(0, size_); }

  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  int64_t values_[kMaxRank] = {};
  int size_ = 0;
};

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace sampan
