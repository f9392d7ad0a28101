#include "data/slots.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace sampan {
namespace {

// Files that were joined end to end have one at the start of a later line.
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kLongestQuote = 40;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

// Removes the first word from `line` and returns it. It is empty at the end of the line.
std::string_view take_word(std::string_view& line) {
  const auto begin = std::ranges::find_if_not(line, is_blank);
  const auto end = std::find_if(begin, line.end(), is_blank);
  const std::string_view word(begin, end);
  line = {end, line.end()};
  return word;
}

template <class T>
bool read_number(std::string_view word, T& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size();
}

// Hashed ids use all 64 bits, so those from 2^63 keep their bits and read as negative.
bool read_id(std::string_view word, int64_t& id) {
  return word.starts_with('-') ? read_number(word, id)
                               : read_number(word, reinterpret_cast<uint64_t&>(id));
}

// Goes through double so that a value too small for a float reads as zero.
bool read_float(std::string_view word, float& value) {
  double wide = 0;
  if (!read_number(word, wide)) return false;
  value = static_cast<float>(wide);
  return std::isinf(value) == std::isinf(wide);
}

std::string quoted(std::string_view word) {
  std::string text = "'";
  return text.append(word.substr(0, kLongestQuote)).append("'");
}

// Returns the problem, if there is one.
std::string read_slot(std::string_view& line, Slot& slot) {
  using std::to_string;
  std::string_view word = take_word(line);
  int64_t count = 0;
  if (word.empty()) return "the line ends before this slot";
  if (!read_number(word, count) || count < 1) {
    return "the count is " + quoted(word) + ", but must be a positive integer";
  }
  if (slot.width && count != slot.width) {
    return "the count is " + to_string(count) + ", but the shape needs " + to_string(slot.width);
  }
  for (int64_t found = 0; found < count; ++found) {
    word = take_word(line);
    if (word.empty()) {
      return "the count is " + to_string(count) + ", but the line ends after " + to_string(found);
    }
    if (slot.is_float ? !read_float(word, slot.floats.emplace_back())
                      : !read_id(word, slot.ids.emplace_back())) {
      return quoted(word) + (slot.is_float ? " is not a float32" : " is not a 64-bit integer");
    }
  }
  slot.offsets.push_back(slot.offsets.back() + count);
  return {};
}

}  // namespace

SlotOutcome parse_slots(std::string_view text, std::span<Slot> slots) {
  SlotOutcome outcome;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    ++outcome.lines;
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    if (std::ranges::all_of(line, is_blank)) continue;

    for (Slot& slot : slots) {
      outcome.slot = &slot - slots.data();
      outcome.problem = read_slot(line, slot);
      if (!outcome.problem.empty()) return outcome;
    }
    if (const std::string_view extra = take_word(line); !extra.empty()) {
      outcome.problem = "this is the last slot, but " + quoted(extra) + " follows its values";
      return outcome;
    }
  }
  return outcome;
}

}  // namespace sampan
