// Remembers what an op's Python inference said about a signature, so it runs once for each.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "python/boxed.h"
#include "python/dispatch/launches.h"
#include "runtime/kernel.h"

namespace sampan {

struct Op;

// How to run an op on inputs of given dtypes and shapes, with given attributes.
struct Recipe {
  py::object inference;
  std::vector<DType> promoted;  // The dtype of each operand, or empty if none changes.
  // Without memory. Empty if a size depends on the data, unless the op's kernel finds it.
  std::vector<Array> outputs;
  bool returns_list;
  Attributes attributes;
  // Decided at the first run. Null stands for the op's body.
  std::optional<const Kernel*> kernel;
  LaunchCache launches;
};

// What kernels see of an attribute: nothing, unless it is text, a number or a row of numbers.
Attributes::Value to_attribute(py::handle value);

class RecipeCache {
 public:
  // Null when an input is neither a tensor nor a Python number.
  std::shared_ptr<Recipe> find(py::handle op, std::span<const py::object> arguments);

  // Makes every cache forget, after a change to what inference or kernel choice depend on.
  static void invalidate_all();
  // Counts those changes.
  static uint64_t generation();

 private:
  using Key = std::vector<int64_t>;
  using Words = std::span<const int64_t>;
  struct Hash {
    using is_transparent = void;
    size_t operator()(Words key) const;
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(Words a, Words b) const;
  };
  using Recipes = std::unordered_map<Key, std::shared_ptr<Recipe>, Hash, Equal>;

  void clear();

  Recipes recipes_;
  const Recipes::value_type* latest_ = nullptr;
  uint64_t generation_ = 0;
};

}  // namespace sampan
