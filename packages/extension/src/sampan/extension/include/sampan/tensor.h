// The tensor that operators see, and its way to and from a Value.
#pragma once

#include "types.h"

// The functions of one tensor, which are methods too.
// clang-format off
#define SAMPAN_UNARY(X)                                                               \
  X(abs) X(ceil) X(cos) X(erf) X(exp) X(floor) X(log) X(log1p) X(reciprocal) X(rsqrt) \
  X(sigmoid) X(sign) X(sin) X(sqrt) X(square) X(tanh)
// clang-format on

namespace paddle {
class Tensor;
}

namespace sampan_abi {
template <class... Arguments>
paddle::Tensor call(const char* function, const Arguments&... arguments);
}

namespace paddle {

using IntArray = std::vector<int64_t>;

// A handle on a dense tensor in the host's memory. Its copies share the elements.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(std::shared_ptr<sampan_abi::Lent> lent) : lent_(std::move(lent)) {}
  // Paddle 2.0's way: such a tensor gets its memory and its dtype from `mutable_data`.
  explicit Tensor(Place place, IntArray shape = {}) : planned_(std::move(shape)) {
    PD_CHECK(place == CPUPlace(), "Custom operators run on the CPU.");
  }

  bool initialized() const { return lent_ != nullptr; }
  bool is_initialized() const { return initialized(); }
  bool defined() const { return initialized(); }
  bool is_cpu() const { return true; }
  bool is_gpu() const { return false; }
  bool is_dense_tensor() const { return true; }
  bool is_contiguous() const { return true; }
  Place place() const { return CPUPlace(); }
  IntArray shape() const { return lent_ ? lent_->shape : planned_; }
  IntArray dims() const { return shape(); }
  DataType dtype() const { return lent_ ? DataType(lent_->dtype) : DataType::UNDEFINED; }
  DataType type() const { return dtype(); }
  int64_t size() const { return numel(); }

  int64_t numel() const {
    int64_t count = lent_ || !planned_.empty();
    for (int64_t size : lent_ ? lent_->shape : planned_) count *= size;
    return count;
  }

  template <class T = void>
  T* data() const {
    if (!lent_) sampan_abi::fail("The tensor has no data.");
    constexpr DataType kWanted = dtype_of<std::remove_cv_t<T>>();
    if (kWanted != DataType::UNDEFINED && kWanted != dtype()) {
      sampan_abi::fail("The tensor holds ", dtype(), ", but its data is read as ", kWanted, '.');
    }
    return static_cast<T*>(lent_->data);
  }

  template <class T>
  T* mutable_data(Place = CPUPlace()) {
    if (dtype() != dtype_of<T>()) *this = sampan_abi::call("empty", shape(), dtype_of<T>());
    return data<T>();
  }

  void reshape(const IntArray& shape) {
    lent_ ? void(*this = sampan_abi::call("reshape", *this, shape)) : void(planned_ = shape);
  }

  template <class T = void>
  Tensor copy_to(Place place, bool /*blocking*/ = true) const {
    PD_CHECK(place == CPUPlace(), "Custom operators run on the CPU.");
    return sampan_abi::call("clone", *this);
  }

  void copy_(const Tensor& source, Place place, bool /*blocking*/ = true) {
    *this = lent_ ? sampan_abi::call("assign", source, *this) : source.copy_to(place);
  }

  Tensor contiguous() const { return *this; }
  Tensor cast(DataType dtype) const { return sampan_abi::call("cast", *this, dtype); }
  Tensor matmul(const Tensor& y) const { return sampan_abi::call("matmul", *this, y); }
  Tensor operator-() const { return sampan_abi::call("neg", *this); }

  Tensor slice(int64_t begin, int64_t end) const {
    return sampan_abi::call("slice", *this, IntArray{0}, IntArray{begin}, IntArray{end});
  }

#define SAMPAN_METHOD(name) \
  Tensor name() const { return sampan_abi::call(#name, *this); }
  SAMPAN_UNARY(SAMPAN_METHOD)
#undef SAMPAN_METHOD

  const std::shared_ptr<sampan_abi::Lent>& lent() const { return lent_; }

 private:
  std::shared_ptr<sampan_abi::Lent> lent_;
  IntArray planned_;
};

}  // namespace paddle

namespace sampan_abi {

template <class T>
constexpr bool kIsVector = false;
template <class T>
constexpr bool kIsVector<std::vector<T>> = true;
template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<paddle::optional<T>> = true;

template <class T>
Value to_value(const T& given) {
  if constexpr (std::is_same_v<T, paddle::Tensor>) {
    return given.initialized() ? Value{Value::kTensor, 0, {}, given.lent()} : Value{};
  } else if constexpr (std::is_same_v<T, paddle::DataType>) {
    return given == T::UNDEFINED ? Value{} : Value{Value::kDType, static_cast<int64_t>(given)};
  } else if constexpr (std::is_integral_v<T>) {
    return {std::is_same_v<T, bool> ? Value::kBool : Value::kInt, static_cast<int64_t>(given)};
  } else if constexpr (std::is_floating_point_v<T>) {
    Value value{Value::kFloat};
    const double wide = given;
    std::memcpy(&value.word, &wide, sizeof wide);
    return value;
  } else if constexpr (kIsVector<T>) {
    Value value{Value::kList};
    for (const auto& item : given) value.items.push_back(to_value(item));
    return value;
  } else if constexpr (kIsOptional<T>) {
    return given ? to_value(*given) : Value{};
  } else {
    return Value::text(given);
  }
}

template <class T>
T from_value(const Value& value) {
  const auto require = [&](Value::Kind kind) {
    if (value.kind != kind) fail("A parameter's C++ type is not that of its input or attribute.");
  };
  if constexpr (kIsOptional<T>) {
    return value.kind == Value::kNone ? T() : T(from_value<typename T::value_type>(value));
  } else if constexpr (std::is_same_v<T, paddle::Tensor>) {
    if (value.kind != Value::kNone) require(Value::kTensor);
    return T(value.tensor);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return require(Value::kText), value.text();
  } else if constexpr (kIsVector<T>) {
    T items;
    require(Value::kList);
    for (const Value& item : value.items) items.push_back(from_value<typename T::value_type>(item));
    return items;
  } else if constexpr (std::is_floating_point_v<T>) {
    double wide;
    std::memcpy(&wide, &value.word, sizeof wide);
    return require(Value::kFloat), static_cast<T>(wide);
  } else {
    require(std::is_enum_v<T>         ? Value::kDType
            : std::is_same_v<T, bool> ? Value::kBool
                                      : Value::kInt);
    return static_cast<T>(value.word);
  }
}

template <class... Arguments>
paddle::Tensor call(const char* function, const Arguments&... arguments) {
  return from_value<paddle::Tensor>(ask({Value::text(function), to_value(arguments)...}));
}

}  // namespace sampan_abi
