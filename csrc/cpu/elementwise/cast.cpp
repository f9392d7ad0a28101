// Conversions among the common dtypes, of tensors and of the number that fills one.
#include <cmath>
#include <limits>

#include "cpu/copy.h"
#include "runtime/kernel.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

// Any byte but 0 is true, which borrowed memory may rely on and `bool` does not allow.
enum class Boolean : uint8_t {};

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return value != Boolean{};
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return static_cast<Boolean>(value != 0);
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    // C++ leaves NaN and values out of range undefined. They give the lowest integer, as on x86.
    constexpr From kLowest = std::numeric_limits<To>::min();
    return static_cast<To>(std::abs(value) < -kLowest ? value : kLowest);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_all(const void* source, void* target, int64_t begin, int64_t end) {
  const From* from = static_cast<const From*>(source);
  To* __restrict to = static_cast<To*>(target);
  for (int64_t i = begin; i < end; ++i) to[i] = convert<To>(from[i]);
}

struct Conversion {
  DType from, to;
  void (*run)(const void* source, void* target, int64_t begin, int64_t end);
};

constexpr Conversion kConversions[] = {
    {DType::kBool, DType::kFloat32, convert_all<Boolean, float>},
    {DType::kUInt8, DType::kFloat32, convert_all<uint8_t, float>},
    {DType::kInt32, DType::kFloat32, convert_all<int32_t, float>},
    {DType::kInt64, DType::kFloat32, convert_all<int64_t, float>},
    {DType::kFloat64, DType::kFloat32, convert_all<double, float>},
    {DType::kFloat32, DType::kBool, convert_all<float, Boolean>},
    {DType::kFloat32, DType::kInt32, convert_all<float, int32_t>},
    {DType::kFloat32, DType::kInt64, convert_all<float, int64_t>},
    {DType::kFloat32, DType::kFloat64, convert_all<float, double>},
    {DType::kBool, DType::kInt64, convert_all<Boolean, int64_t>},
    {DType::kInt32, DType::kInt64, convert_all<int32_t, int64_t>},
    {DType::kInt64, DType::kBool, convert_all<int64_t, Boolean>},
    {DType::kInt64, DType::kInt32, convert_all<int64_t, int32_t>},
};

const Conversion* find_conversion(const Call& call) {
  for (const Conversion& each : kConversions) {
    if (each.from == call.inputs[0].dtype && each.to == call.outputs[0].dtype) return &each;
  }
  return nullptr;
}

void cast(const Call& call) {
  const Array x = contiguous(call.inputs[0]);
  const auto run = find_conversion(call)->run;
  parallel_for(x.numel(), kMemoryGrain, [&](int64_t begin, int64_t end) {
    run(x.address, call.outputs[0].address, begin, end);
  });
}

template <class T>
void fill(const Array& target, double number) {
  const T value = convert<T>(number);
  parallel_for(target.numel(), kMemoryGrain, [&](int64_t begin, int64_t end) {
    std::fill_n(target.data<T>() + begin, end - begin, T{value});
  });
}

void full(const Call& call) {
  const Array& out = call.outputs[0];
  const double number = call.attributes.real("value");
  switch (out.dtype) {
    case DType::kBool:
      return fill<Boolean>(out, number);
    case DType::kInt32:
      return fill<int32_t>(out, number);
    case DType::kInt64:
      return fill<int64_t>(out, number);
    case DType::kFloat32:
      return fill<float>(out, number);
    default:
      return fill<double>(out, number);
  }
}

bool can_fill(const Call& call) {
  if (call.attributes.is_none("value")) return false;  // A complex number.
  const DType dtype = call.outputs[0].dtype;
  if (dtype == DType::kInt32 || dtype == DType::kInt64) {
    return std::abs(call.attributes.real("value")) <= std::numeric_limits<int32_t>::max();
  }
  return dtype == DType::kBool || dtype == DType::kFloat32 || dtype == DType::kFloat64;
}

const Registration kRegistrations[] = {
    {"cast", {cast, [](const Call& call) { return find_conversion(call) != nullptr; }}},
    {"full", {full, can_fill}},
    {"full_like", {full, can_fill}},
};

}  // namespace
}  // namespace sampan
