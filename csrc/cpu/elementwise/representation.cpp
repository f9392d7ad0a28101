// Ops on the fields of a floating-point number, and on how near two of them are.
#include <cmath>

#include "cpu/half/bits.h"
#include "cpu/half/registers.h"
#include "cpu/simd/power.h"

namespace sampan {
namespace {

// The integers of neighboring numbers of one sign differ by 1.
constexpr auto nextafter = []<class V>(V x, V y) {
  const IntsOf<V> grows = (x < y) == (x > 0);
  const V next = std::bit_cast<V>(std::bit_cast<IntsOf<V>>(abs(x) > 0 ? x : V{}) - (grows | 1));
  const V least = with_sign_of(y, splat<V>(std::numeric_limits<ElementOf<V>>::denorm_min()));
  return (x != x) | (y != y) ? x + y : x == y ? y : x == 0 ? least : next;
};

bool is_not_half(const Call& call) {
  return Floats::all_operands(call) && !is_half(call.outputs[0].dtype);
}

constexpr auto exponent = [](Vec x) {
  const IntVec is_subnormal = abs(x) < 0x1p-126f;
  const IntVec field = std::bit_cast<IntVec>(abs(is_subnormal ? x * 0x1p24f : x)) >> 23;
  return (field == 0) | (field == 255) ? Vec{} : to_floats(field - 126 - (is_subnormal & 24));
};

[[gnu::noinline]] Vec ldexp_by_two_factors(Vec x, Vec power) {
  const Vec half = floor(power * 0.5f), rest = power - half;
  const IntVec is_plain = (abs(power) <= 252) & (power == round(power));
  const auto two_to = [&](Vec n) {
    const Vec exact =
        std::bit_cast<Vec>((rounded_bits((is_plain ? n : Vec{}) + kRounder<Vec>) + 127) << 23);
    return any(~is_plain) ? is_plain ? exact : pow(splat(2), n) : exact;
  };
  return x * two_to(half) * two_to(rest);
}

constexpr auto ldexp = [](Vec x, Vec power) {
  const Vec whole = round(min(splat(127), max(splat(-126), power)));
  if (any(whole != power)) return ldexp_by_two_factors(x, power);
  return x * detail::power_of_two(__builtin_convertvector(whole, IntVec));
};

void signbit(const Call& call) {
  if (is_half(call.inputs[0].dtype)) {
    return map_bits<uint8_t, int16_t>(call, [](int16_t x) { return x < 0; });
  }
  Floats::visit(call.inputs[0].dtype, [&]<class T> {
    using Bits = ElementOf<IntsOf<Vector<T>>>;
    map_scalars<uint8_t, T>(call, [](T x) { return std::bit_cast<Bits>(x) < 0; });
  });
}

template <class T>
struct Closeness {
  static void run(const MapBlock& block, const void* self) {
    const auto [rtol, atol, equal_nan] = *static_cast<const Closeness*>(self);
    const T* const xs = static_cast<const T*>(block.inputs[0].first);
    const T* const ys = static_cast<const T*>(block.inputs[1].first);
    uint8_t* __restrict out = static_cast<uint8_t*>(block.output);
    for (int64_t i = 0, length = block.length; i < length; ++i) {
      const T x = xs[i], y = ys[i];
      const bool is_near = (std::abs(x - y) <= atol + rtol * std::abs(y)) & (y - y == 0);
      out[i] = is_near | (x == y) | (equal_nan & (x != x) & (y != y));
    }
  }

  template <Half Stored>
  static void run_halves(const MapBlock& block, const void* self) {
    const auto [rtol, atol, equal_nan] = *static_cast<const Closeness*>(self);
    const Stored* const xs = static_cast<const Stored*>(block.inputs[0].first);
    const Stored* const ys = static_cast<const Stored*>(block.inputs[1].first);
    uint8_t* const out = static_cast<uint8_t*>(block.output);
    const IntVec nans_match = splat<IntVec>(-int{equal_nan});
    for_each_vector(block.length, [&](int64_t i, auto lanes) {
      const Vec x = load_wide(xs + i, lanes), y = load_wide(ys + i, lanes);
      const IntVec is_near = (abs(x - y) <= atol + rtol * abs(y)) & (abs(y) < kInfinity);
      const IntVec holds = is_near | (x == y) | (nans_match & (x != x) & (y != y));
      const auto bytes = __builtin_convertvector(detail::upper_halves(detail::Words(holds)) & 1,
                                                 Vector<uint8_t, kLanes>);
      std::memcpy(out + i, &bytes, lanes);
    });
  }

  T rtol, atol;
  bool equal_nan;
};

void compare(const Call& call, const Array& out) {
  Floats::visit(call.inputs[0].dtype, [&]<class T> {
    const Closeness<T> closeness{T(call.attributes.real("rtol")), T(call.attributes.real("atol")),
                                 call.attributes.flag("equal_nan")};
    if constexpr (std::is_same_v<T, float>) {
      if (const DType dtype = call.inputs[0].dtype;
          is_half(dtype) && all_have_dtype(call.inputs, dtype)) {
        const MapLoop loop = dtype == DType::kFloat16 ? Closeness<T>::template run_halves<Float16>
                                                      : Closeness<T>::template run_halves<BFloat16>;
        return for_each_dense_block(InputBits(call.inputs), out, kMemoryGrain, loop, &closeness);
      }
    }
    for_each_dense_block(call.inputs, out, kMemoryGrain, closeness.run, &closeness);
  });
}

void allclose(const Call& call) {
  const Array each = Array::empty(call.inputs[0].shape, DType::kBool);
  compare(call, each);
  *call.outputs[0].data<uint8_t>() = !std::memchr(each.address, 0, each.numel());
}

bool has_one_shape(const Call& call) {
  return Floats::all_inputs(call) && call.inputs[0].shape == call.inputs[1].shape;
}

const Registration kRegistrations[] = {
    {"nextafter", in_place([](const Call& call) { map<2, Floats>(call, nextafter); }, is_not_half)},
    {"exponent", map_kernel<1>(exponent)},
    {"ldexp", map_kernel<2>(ldexp)},
    {"signbit", {signbit, Floats::all_inputs}},
    {"isclose", {[](const Call& call) { compare(call, call.outputs[0]); }, Floats::all_inputs}},
    {"allclose", {allclose, has_one_shape}},
};

}  // namespace
}  // namespace sampan
