// Runs a float32 kernel on half precision in blocks, which are widened and narrowed in the cache.
#pragma once

#include "runtime/kernel.h"

namespace sampan {

// How an op's work falls into independent blocks.
struct Cut {
  struct Axes {
    int first, last;
  };

  // Names, separated by spaces.
  std::string_view ops;
  // The adjacent axes, of the first operand that has an `x`, whose elements the blocks share out.
  Axes (*axes)(const Array& x, const Call&);
  // A letter for each operand:
  //   x  It has those axes.
  //   l  It has them too, but only its shape is read.
  //   v  Its last axis has an equal share for each of those elements, as statistics do.
  //   w  Each block reads it whole.
  //   s  It is the sum of the blocks' results.
  std::string_view inputs, outputs;
};

// Null for an op that must see all of its operands at once.
const Cut* find_cut(std::string_view op);

// Returns false, having done nothing, if the call is too small or its blocks too scattered.
bool run_in_blocks(const Call& call, const Cut& cut, const Kernel& kernel);

}  // namespace sampan
