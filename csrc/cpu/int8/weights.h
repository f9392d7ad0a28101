// Chooses the method for a product, and packs its weights for that.
#pragma once

#include "cpu/int8/microkernel.h"
#include "runtime/array.h"
#include "runtime/memo.h"

namespace sampan::int8 {

struct Encoding {
  Method method;
  // Whether rows have 128 added, to be unsigned. The panels' initial sums take it away again.
  bool is_offset = false;
  int64_t run = 0;

  int64_t levels_per_step() const {
    return method == Method::kWords || method == Method::kWide ? 2 : 4;
  }
};

// Names what is derived from a weight. A `kind` that is not negative is one of its packings.
inline constexpr int64_t kRunsKey = -1, kSumsKey = -2, kWinogradKey = -3;
Memo::Key key_of(const Array& weight, int64_t kind);

// `weight` is (outputs, channels, taps...), and a panel's steps go tap by tap. Both it and `x`, the
// levels that it will meet, are contiguous and have one dtype.
class PackedWeights {
 public:
  PackedWeights(const Array& weight, const Array& x);

  const Encoding encoding;
  const int64_t steps;

  // The panel that starts with this column.
  const int32_t* from(int64_t column) const {
    return reinterpret_cast<const int32_t*>(panels_.data()) + column * (steps + 1);
  }

 private:
  const Derived panels_;
};

}  // namespace sampan::int8
