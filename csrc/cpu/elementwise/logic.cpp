// Comparisons, logical and bitwise ops, and `where`. A boolean is any byte.
#include <cmath>
#include <functional>

#include "cpu/half/bits.h"

namespace sampan {
namespace {

template <class Compare, Half T>
void compare_bits(const Call& call) {
  map_bits<uint8_t, int16_t, int16_t>(call, [](int16_t x, int16_t y) {
    const int16_t a = magnitude_bits(x), b = magnitude_bits(y);
    const bool has_nan = std::max(a, b) > kInfinityBits<T>;
    const bool holds = Compare{}(int16_t(x < 0 ? -a : a), int16_t(y < 0 ? -b : b));
    return Compare{}(NAN, NAN) ? holds | has_nan : holds & !has_nan;
  });
}

template <class Compare>
constexpr Kernel comparison() {
  const auto run = [](const Call& call) {
    if (all_have_dtype(call.inputs, DType::kFloat16)) return compare_bits<Compare, Float16>(call);
    if (all_have_dtype(call.inputs, DType::kBFloat16)) return compare_bits<Compare, BFloat16>(call);
    Numbers::visit(call.inputs[0].dtype,
                   [&]<class T> { map_scalars<uint8_t, T, T>(call, Compare{}); });
  };
  return {run, Numbers::all_inputs};
}

void equal_all(const Call& call) {
  Array each = Array::empty(call.inputs[0].shape, DType::kBool);
  comparison<std::equal_to<>>().run({call.inputs, {&each, 1}, call.attributes});
  *call.outputs[0].data<uint8_t>() = !std::memchr(each.address, 0, each.numel());
}

bool has_one_shape(const Call& call) {
  return Numbers::all_inputs(call) && call.inputs[0].shape == call.inputs[1].shape;
}

template <class Compare, Half T>
void classify_bits(const Call& call) {
  map_bits<uint8_t, int16_t>(
      call, [](int16_t x) { return Compare{}(magnitude_bits(x), kInfinityBits<T>); });
}

// `Compare` makes the same test of a magnitude's bits and infinity's.
template <class Compare, class Test>
constexpr Kernel classification(Test) {
  const auto run = [](const Call& call) {
    const DType dtype = call.inputs[0].dtype;
    if (dtype == DType::kFloat16) return classify_bits<Compare, Float16>(call);
    if (dtype == DType::kBFloat16) return classify_bits<Compare, BFloat16>(call);
    Floats::visit(dtype, [&]<class T> { map_scalars<uint8_t, T>(call, Test{}); });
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

// Only the size of an element matters.
void where(const Call& call) {
  constexpr auto select = [](uint8_t holds, auto x, auto y) { return holds ? x : y; };
  const DType dtype = call.outputs[0].dtype;
  if (item_size(dtype) == 2 && all_have_dtype(call.inputs.subspan(1), dtype)) {
    return map_bits<int16_t, uint8_t, int16_t, int16_t>(call, select);
  }
  const auto run = [&]<class T>(T) { map_scalars<T, uint8_t, T, T>(call, select); };
  const int size = item_size(compute_dtype(dtype));
  size == 1 ? run(uint8_t{}) : size == 4 ? run(float{}) : run(int64_t{});
}

bool can_select(const Call& call) {
  return call.outputs[0].dtype != DType::kInt16 && !is_complex(call.outputs[0].dtype);
}

const Registration kRegistrations[] = {
    {"equal", comparison<std::equal_to<>>()},
    {"equal_all", {equal_all, has_one_shape}},
    {"not_equal", comparison<std::not_equal_to<>>()},
    {"less_than", comparison<std::less<>>()},
    {"less_equal", comparison<std::less_equal<>>()},
    {"greater_than", comparison<std::greater<>>()},
    {"greater_equal", comparison<std::greater_equal<>>()},
    {"isnan", classification<std::greater<>>([](auto x) { return x != x; })},
    {"isinf", classification<std::equal_to<>>([](auto x) { return std::abs(x) == INFINITY; })},
    {"isfinite", classification<std::less<>>([](auto x) { return x - x == 0; })},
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
