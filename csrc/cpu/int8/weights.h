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

  int64_t levels_per_step() const { return method == Method::kWords ? 2 : 4; }
};

// `weight` is (outputs, channels, taps...), and a panel's steps go tap by tap. Both it and `x`, the
// levels that it will meet, are contiguous.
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
