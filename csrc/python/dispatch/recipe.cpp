#include "python/dispatch/recipe.h"

#include <bit>

#include "python/dispatch/op.h"
#include "python/tensor.h"

namespace sampan {
namespace {

// Signatures kept per op: more than a large model uses, and about a megabyte when full.
constexpr size_t kCapacity = 1024;

uint64_t current_generation = 0;

enum Tag : int64_t { kNone, kBool, kInt, kFloat, kComplex, kText, kEnum, kSequence, kTensor };

// A key that is being written. Its memory only grows, so adding a word is a store.
class Signature {
 public:
  void clear() { size_ = 0; }
  std::span<const int64_t> words() const { return {words_.data(), size_}; }

  [[gnu::always_inline]] void append(auto... words) {
    if (size_ + sizeof...(words) > words_.size()) grow();
    ((words_[size_++] = static_cast<int64_t>(words)), ...);
  }

 private:
  [[gnu::noinline]] void grow() { words_.resize(2 * words_.size() + 64); }

  std::vector<int64_t> words_;
  size_t size_ = 0;
};

bool is_sequence(PyObject* value) { return PyTuple_Check(value) || PyList_Check(value); }

std::span<PyObject*> items(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), static_cast<size_t>(PySequence_Fast_GET_SIZE(sequence))};
}

bool is_enum(PyObject* value) {
  static const py::handle base = py::object(py::module_::import("enum").attr("Enum")).release();
  return PyObject_TypeCheck(value, reinterpret_cast<PyTypeObject*>(base.ptr()));
}

// A number contributes its type and not its value, so a changing one keeps its recipe.
bool encode_input(PyObject* value, Signature& key) {
  if (TensorRef::is_instance(value)) {
    const Array& array = TensorRef::unbox(value).array;
    key.append(kTensor, array.dtype, array.device, array.rank());
    for (int64_t size : array.shape) key.append(size);
  } else if (PyFloat_CheckExact(value)) {
    key.append(kFloat);
  } else if (PyLong_CheckExact(value)) {
    key.append(kInt);
  } else if (PyBool_Check(value)) {
    key.append(kBool);
  } else if (PyComplex_CheckExact(value)) {
    key.append(kComplex);
  } else {
    return false;
  }
  return true;
}

bool encode_inputs(Parameter::Role role, PyObject* value, Signature& key) {
  if (role == Parameter::kOptional && value == Py_None) {
    key.append(kNone);
    return true;
  }
  if (role != Parameter::kList) return encode_input(value, key);
  if (!is_sequence(value)) return false;
  key.append(kSequence, items(value).size());
  return std::ranges::all_of(items(value), [&](PyObject* item) { return encode_input(item, key); });
}

bool encode_attribute(PyObject* value, Signature& key, int depth = 0) {
  if (PyLong_Check(value)) {
    int overflow;
    key.append(PyBool_Check(value) ? kBool : kInt, PyLong_AsLongLongAndOverflow(value, &overflow));
    return overflow == 0;
  } else if (PyFloat_Check(value)) {
    key.append(kFloat, std::bit_cast<int64_t>(PyFloat_AS_DOUBLE(value)));
  } else if (value == Py_None) {
    key.append(kNone);
  } else if (PyUnicode_Check(value)) {
    const auto text = py::handle(value).cast<std::string_view>();
    key.append(kText, text.size());
    for (char letter : text) key.append(letter);
  } else if (is_sequence(value) && depth < 2) {
    key.append(kSequence, items(value).size());
    return std::ranges::all_of(
        items(value), [&](PyObject* item) { return encode_attribute(item, key, depth + 1); });
  } else if (is_enum(value)) {
    key.append(kEnum, reinterpret_cast<intptr_t>(value));
  } else {
    return false;
  }
  return true;
}

std::shared_ptr<Recipe> infer(py::handle op, std::span<const py::object> arguments) {
  auto recipe = std::make_shared<Recipe>();
  const py::object inference = recipe->inference = call_with(op.attr("infer"), arguments);
  const auto dtype_of = [](py::handle dtype) { return to_dtype(dtype.attr("code").cast<int>()); };
  recipe->returns_list = inference.attr("returns_list").cast<bool>();
  for (py::handle dtype : inference.attr("promoted")) recipe->promoted.push_back(dtype_of(dtype));
  for (py::handle spec : inference.attr("outputs")) {
    const Dims shape = to_dims(spec.attr("shape"));
    const bool is_known = std::ranges::none_of(shape, [](int64_t size) { return size < 0; });
    const Kernel* kernel = is_known ? nullptr : find_kernel(OpRef::unbox(op).name);
    if (!is_known && !(kernel && kernel->sizes_outputs)) {
      recipe->outputs.clear();
      recipe->kernel = nullptr;
      break;
    }
    recipe->outputs.push_back(
        Array::describe(is_known ? shape : Dims{}, dtype_of(spec.attr("dtype"))));
  }
  return recipe;
}

}  // namespace

Attributes::Value to_attribute(py::handle value) {
  if (PyLong_Check(value.ptr())) return value.cast<int64_t>();
  if (PyFloat_Check(value.ptr())) return value.cast<double>();
  if (PyUnicode_Check(value.ptr())) return value.cast<std::string>();
  if (!is_sequence(value.ptr())) return {};
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (py::handle item : value) {
    if (!PyLong_Check(item.ptr()) && !PyFloat_Check(item.ptr())) return {};
    if (PyLong_Check(item.ptr())) integers.push_back(item.cast<int64_t>());
    reals.push_back(item.cast<double>());
  }
  if (integers.size() < reals.size()) return reals;
  return integers;
}

std::shared_ptr<Recipe> RecipeCache::find(py::handle op, std::span<const py::object> arguments) {
  const std::vector<Parameter>& parameters = OpRef::unbox(op).parameters;
  thread_local Signature shared_key;
  Signature& key = shared_key;
  key.clear();
  bool is_cacheable = true;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].role == Parameter::kAttribute) {
      is_cacheable &= encode_attribute(arguments[i].ptr(), key);
    } else if (!encode_inputs(parameters[i].role, arguments[i].ptr(), key)) {
      return nullptr;
    }
  }
  if (!is_cacheable) {
    std::shared_ptr<Recipe> recipe = infer(op, arguments);
    recipe->kernel = nullptr;
    return recipe;
  }
  if (std::exchange(generation_, current_generation) != current_generation) clear();
  if (latest_ && Equal{}(latest_->first, key.words())) return latest_->second;
  if (const auto found = recipes_.find(key.words()); found != recipes_.end()) {
    latest_ = &*found;
    return found->second;
  }

  // Inference runs Python, which may dispatch other ops.
  Key kept(key.words().begin(), key.words().end());
  std::shared_ptr<Recipe> recipe = infer(op, arguments);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].role == Parameter::kAttribute) {
      recipe->attributes.add(parameters[i].name, to_attribute(arguments[i]));
    }
  }
  if (recipes_.size() == kCapacity) clear();
  recipes_.emplace(std::move(kept), recipe);
  return recipe;
}

void RecipeCache::clear() {
  // Freeing a recipe may run Python, which must find the cache in order.
  latest_ = nullptr;
  const Recipes forgotten = std::exchange(recipes_, {});
}

void RecipeCache::invalidate_all() { ++current_generation; }

uint64_t RecipeCache::generation() { return current_generation; }

size_t RecipeCache::Hash::operator()(Words key) const {
  // FNV-1a, a word at a time.
  uint64_t hash = 0xcbf29ce484222325;
  for (int64_t word : key) hash = (hash ^ static_cast<uint64_t>(word)) * 0x100000001b3;
  return hash;
}

bool RecipeCache::Equal::operator()(Words a, Words b) const {
  // Keys are too short to repay a call to memcmp.
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return x == y; });
}

}  // namespace sampan
