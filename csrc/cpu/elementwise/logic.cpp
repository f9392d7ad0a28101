// Comparisons, logical and bitwise ops, and `where`. A boolean is any byte.
#include <cmath>
#include <functional>

#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

template <class Compare>
constexpr Kernel comparison() {
  const auto run = [](const Call& call) {
    Numbers::visit(call.inputs[0].dtype,
                   [&]<class T> { map_scalars<uint8_t, T, T>(call, Compare{}); });
  };
  return {run, Numbers::all_inputs};
}

template <class Test>
constexpr Kernel classification(Test) {
  const auto run = [](const Call& call) {
    Floats::visit(call.inputs[0].dtype, [&]<class T> { map_scalars<uint8_t, T>(call, Test{}); });
  };
  return {run, Floats::all_inputs};
}

template <class Combine>
constexpr Kernel logical() {
  return scalar_kernel<Boolean, Boolean, Boolean>([](Boolean x, Boolean y) {
    return static_cast<Boolean>(Combine{}(x != Boolean{}, y != Boolean{}));
  });
}

constexpr Kernel kLogicalNot =
    scalar_kernel<Boolean, Boolean>([](Boolean x) { return static_cast<Boolean>(x == Boolean{}); });

template <class Combine>
constexpr Kernel bitwise() {
  return {[](const Call& call) { map<2, Integers>(call, Combine{}); }, Integers::all_operands};
}

// As in NumPy, a count that is negative or too large shifts everything out.
void shift_left(const Call& call) {
  map<2, Types<uint64_t, uint32_t>>(call, []<class V>(V x, V count) {
    constexpr int kLast = 8 * sizeof x[0] - 1;
    return count <= kLast ? x << (count & kLast) : V{};
  });
}

void shift_right(const Call& call) {
  map<2, Integers>(call, []<class V>(V x, V count) {
    constexpr int kLast = 8 * sizeof x[0] - 1;
    return x >> ((count & ~kLast) == 0 ? count : splat<V>(kLast));
  });
}

bool shifts_in_sign(const Call& call) {
  return Integers::all_operands(call) && call.attributes.flag("is_arithmetic");
}

// Only the size of an element matters, once half precision is widened.
void where(const Call& call) {
  const auto select = [&]<class T>(T) {
    map_scalars<T, uint8_t, T, T>(call, [](uint8_t holds, T x, T y) { return holds ? x : y; });
  };
  const DType dtype = call.outputs[0].dtype;
  const int size = item_size(compute_dtype(dtype));
  size == 1 ? select(uint8_t{}) : size == 4 ? select(float{}) : select(int64_t{});
}

bool can_select(const Call& call) {
  return call.outputs[0].dtype != DType::kInt16 && !is_complex(call.outputs[0].dtype);
}

const Registration kRegistrations[] = {
    {"equal", comparison<std::equal_to<>>()},
    {"not_equal", comparison<std::not_equal_to<>>()},
    {"less_than", comparison<std::less<>>()},
    {"less_equal", comparison<std::less_equal<>>()},
    {"greater_than", comparison<std::greater<>>()},
    {"greater_equal", comparison<std::greater_equal<>>()},
    {"isnan", classification([](auto x) { return x != x; })},
    {"isinf", classification([](auto x) { return std::abs(x) == INFINITY; })},
    {"isfinite", classification([](auto x) { return x - x == 0; })},
    {"logical_and", logical<std::bit_and<>>()},
    {"logical_or", logical<std::bit_or<>>()},
    {"logical_xor", logical<std::bit_xor<>>()},
    {"logical_not", kLogicalNot},
    {"bitwise_and", logical<std::bit_and<>>()},
    {"bitwise_or", logical<std::bit_or<>>()},
    {"bitwise_xor", logical<std::bit_xor<>>()},
    {"bitwise_not", kLogicalNot},
    {"bitwise_and", bitwise<std::bit_and<>>()},
    {"bitwise_or", bitwise<std::bit_or<>>()},
    {"bitwise_xor", bitwise<std::bit_xor<>>()},
    {"bitwise_left_shift", {shift_left, Integers::all_operands}},
    {"bitwise_right_shift", {shift_right, shifts_in_sign}},
    {"where", {where, can_select}},
};

}  // namespace
}  // namespace sampan
