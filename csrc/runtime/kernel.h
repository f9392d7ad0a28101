#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/api.h"
#include "runtime/array.h"

namespace sampan {

// An op's arguments other than tensors, by the names that its definition gives them.
class SAMPAN_API Attributes {
 public:
  using Value = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>,
                             std::vector<double>>;

  void add(std::string name, Value value) {
    values_.emplace_back(std::move(name), std::move(value));
  }

  bool is_none(std::string_view name) const { return find(name).index() == 0; }
  int64_t integer(std::string_view name) const { return std::get<int64_t>(find(name)); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const;
  std::string_view text(std::string_view name) const { return std::get<std::string>(find(name)); }
  std::span<const int64_t> integers(std::string_view name) const {
    return std::get<std::vector<int64_t>>(find(name));
  }
  std::span<const double> reals(std::string_view name) const {
    const Value& value = find(name);
    // An empty sequence counts as one of integers.
    if (std::holds_alternative<std::vector<int64_t>>(value) && integers(name).empty()) return {};
    return std::get<std::vector<double>>(value);
  }

 private:
  const Value& find(std::string_view name) const;

  std::vector<std::pair<std::string, Value>> values_;
};

// One run of an op. Its Python inference has validated the arguments and shaped the outputs.
struct Call {
  // In the order of the op's parameters, with lists flattened. They have any strides and at
  // least one element.
  std::span<const Array> inputs;
  // Contiguous and uninitialised.
  std::span<Array> outputs;
  const Attributes& attributes;
};

// Thrown by a kernel that meets bad data, such as an index out of range. The op's portable body
// then runs and raises the error, so each message is written once.
struct SAMPAN_API BadData {};

struct MapBlock;

struct Kernel {
  void (*run)(const Call&);
  // Asked once per signature, so it may look at dtypes, shapes and attributes but not at strides
  // or values. What it turns down goes to the portable body.
  bool (*accepts)(const Call&);
  // A view kernel points each output at the first input's storage. Its outputs arrive without
  // memory, and its inputs may be empty.
  bool is_view = false;
  // The inner loop of an elementwise float32 kernel that has no attributes, for fused chains.
  void (*map_loop)(const MapBlock&, const void* function) = nullptr;
  // Whether an output may have the address of a contiguous input of its shape and dtype. A plan
  // then reuses an input that nothing else needs. Such a kernel throws before it writes, or never.
  bool (*may_overwrite)(const Call&, size_t input, size_t output) = nullptr;
  // Whether the outputs' sizes depend on the data. The kernel then replaces them with new arrays
  // of their dtypes. No plan runs it.
  bool sizes_outputs = false;
};

SAMPAN_API bool all_float32(const Call& call);
inline bool any_dtype(const Call&) { return true; }

// A float32 kernel whose first output may take the place of any input.
constexpr Kernel in_place(void (*run)(const Call&), bool (*accepts)(const Call&) = all_float32) {
  return {run, accepts, false, nullptr,
          [](const Call&, size_t, size_t output) { return output == 0; }};
}

constexpr Kernel data_dependent(void (*run)(const Call&), bool (*accepts)(const Call&)) {
  return {run, accepts, false, nullptr, nullptr, true};
}

// A static instance attaches a kernel to the op of the same name when its library loads. An op may
// have several, such as one for each dtype. Where two accept a call, their priorities must differ,
// since the order of loading is the linker's choice.
struct SAMPAN_API Registration {
  Registration(std::string_view op, Kernel kernel, int priority = 0);
};

// Loads the library of one instruction set, whose kernels replace the current ones.
SAMPAN_API void load_kernels(const std::string& path);
// Turns AMX on or off. Returns false if Linux refuses, as it does when a signal stack is too small.
SAMPAN_API bool choose_tile_unit(bool is_wanted);
SAMPAN_API bool uses_tile_unit();
// The op's kernel of the highest priority that accepts the call, or null.
SAMPAN_API const Kernel* find_kernel(const std::string& op, const Call& call);
// The kernel that tells what kind of op this is: the one with a `map_loop`, or else any.
SAMPAN_API const Kernel* find_kernel(const std::string& op);
SAMPAN_API std::vector<std::string> kernel_names();

// The instruction sets that this processor and its operating system can run, best first.
SAMPAN_API std::vector<std::string> supported_instruction_sets();

}  // namespace sampan
