// Parses slot text. A line is a record: for each slot, a count and then that many values.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/api.h"

namespace sampan {

struct Slot {
  bool is_float = false;
  int64_t width = 0;  // The count that every record must have, or 0 for any.

  std::vector<int64_t> ids;
  std::vector<float> floats;
  std::vector<int64_t> offsets{0};  // Where each record's values start, and where the last end.
};

struct SlotOutcome {
  int64_t lines = 0;    // How many were read, a malformed one included.
  int64_t slot = 0;     // Where the problem is.
  std::string problem;  // Empty if the text is well formed.
};

// Appends the records of `text` to `slots`, and stops at the first malformed line.
SAMPAN_API SlotOutcome parse_slots(std::string_view text, std::span<Slot> slots);

}  // namespace sampan
