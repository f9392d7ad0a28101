// Runs a float32 kernel on half precision in blocks, which are widened and narrowed in the cache.
#pragma once

#include "runtime/kernel.h"

namespace sampan {

// How an op's work falls into independent blocks.
struct Cut {
  // Names, separated by spaces.
  std::string_view ops;
  // How many leading axes the blocks share out. Every operand has them.
  int (*axes)(const Call&);
  // A letter for each input: `x`, or `l` if only its shape is read.
  std::string_view inputs;
};

// Null for an op that must see all of its operands at once.
const Cut* find_cut(std::string_view op);

// Returns false, having done nothing, if the call is too small.
bool run_in_blocks(const Call& call, const Cut& cut, const Kernel& kernel);

}  // namespace sampan
