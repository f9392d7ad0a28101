// Conversions among the dtypes.
#include "cpu/cast.h"

#include <cmath>
#include <limits>
#include <vector>

#include "cpu/copy.h"
#include "cpu/half/registers.h"
#include "runtime/parallel.h"

namespace sampan {
namespace {

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Boolean>) {
    return value != Boolean{};
  } else if constexpr (std::is_same_v<From, Complex64>) {
    return value.real;
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return static_cast<Boolean>(value != 0);
  } else if constexpr (std::is_same_v<To, Complex64>) {
    return {value, 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    // C++ leaves NaN and values out of range undefined. They give the lowest integer, as on x86,
    // where short integers are the low bits of an int32.
    using Wide = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    constexpr From kLowest = std::numeric_limits<Wide>::min();
    return static_cast<To>(static_cast<Wide>(std::abs(value) < -kLowest ? value : kLowest));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_all(const void* source, void* target, int64_t count) {
  const From* from = static_cast<const From*>(source);
  To* __restrict to = static_cast<To*>(target);
  if constexpr (Half<From> || Half<To>) {
    int64_t i = 0;
#pragma GCC unroll 4
    for (; i + kLanes <= count; i += kLanes) store(to + i, load_wide(from + i, kLanes));
    if (i < count) store(to + i, load(from + i, count - i), count - i);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
  }
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// Rounds two vectors at a time, in lanes of 16 bits. A NaN is rare, and would need more care.
template <>
void convert_all<float, BFloat16>(const void* source, void* target, int64_t count) {
  using Shorts = Vector<uint16_t>;
  const float* from = static_cast<const float*>(source);
  BFloat16* to = static_cast<BFloat16*>(target);
  const auto parted = [](Vec x) {
    constexpr int64_t kLower = 0x0d0c090805040100, kUpper = 0x0f0e0b0a07060302;
    return _mm256_shuffle_epi8(__m256i(x), __m256i{kLower, kUpper, kLower, kUpper});
  };
  IntVec has_nan = {};
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const Vec a = load(from + i), b = load(from + i + kLanes);
    has_nan |= IntVec(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
    const auto lower = Shorts(_mm256_unpacklo_epi64(parted(a), parted(b)));
    const auto upper = Shorts(_mm256_unpackhi_epi64(parted(a), parted(b)));
    const auto goes_up = Vector<int16_t>((lower | (upper & 1)) ^ 0x8000) > 0;
    const __m256i rounded = _mm256_permute4x64_epi64(__m256i(upper - Shorts(goes_up)), 0xd8);
    std::memcpy(to + i, &rounded, sizeof rounded);
  }
  for (i = any(has_nan) ? 0 : i; i < count; i += kLanes) {
    const int64_t lanes = std::min<int64_t>(kLanes, count - i);
    store(to + i, load(from + i, lanes), lanes);
  }
}
#endif

// Before AVX-512 no instruction converts vectors to or from int64, but most values fit in an int32.
template <>
void convert_all<float, int64_t>(const void* source, void* target, int64_t count) {
  const float* from = static_cast<const float*>(source);
  int64_t* to = static_cast<int64_t*>(target);
  int64_t i = 0;
  for (; i + kLanes <= count && !any(~(abs(load(from + i)) < 0x1p31f)); i += kLanes) {
    const IntVec whole = __builtin_convertvector(load(from + i), IntVec);
    const auto wide = __builtin_convertvector(whole, Vector<int64_t, kLanes>);
    std::memcpy(to + i, &wide, sizeof wide);
  }
  for (; i < count; ++i) to[i] = convert<int64_t>(from[i]);
}

template <>
void convert_all<int64_t, float>(const void* source, void* target, int64_t count) {
  const int64_t* from = static_cast<const int64_t*>(source);
  float* __restrict to = static_cast<float*>(target);
  uint64_t excess = 0;
  for (int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<int32_t>(from[i]);
    excess |= static_cast<uint64_t>(from[i]) - INT32_MIN;
  }
  if (excess >> 32) std::copy_n(from, count, to);
}

struct ConversionTable {
  // Both directions between `Hub` and each of the others.
  template <class Hub, class... Others>
  constexpr void connect() {
    (add<Hub, Others>(), ...);
    (add<Others, Hub>(), ...);
  }

  template <class From, class To>
  constexpr void add() {
    loops[static_cast<int>(kDTypeOf<From>)][static_cast<int>(kDTypeOf<To>)] = convert_all<From, To>;
  }

  Conversion loops[kDTypes.size()][kDTypes.size()] = {};
};

constexpr ConversionTable kConversions = [] {
  ConversionTable table;
  table.connect<float, Boolean, uint8_t, int8_t, int16_t, int32_t, int64_t, Float16, BFloat16,
                double, Complex64>();
  table.connect<int64_t, Boolean, uint8_t, int32_t, double>();
  table.connect<int32_t, Boolean, double>();
  table.add<Boolean, double>();
  return table;
}();

// Half precision has loops only to and from float32, which holds it exactly. A float64 would be
// rounded twice on that way.
bool can_cast(const Call& call) {
  const DType from = call.inputs[0].dtype, to = call.outputs[0].dtype;
  const bool is_indirect = (is_half(from) || is_half(to)) && from != DType::kFloat64 &&
                           find_conversion(from, DType::kFloat32) &&
                           find_conversion(DType::kFloat32, to);
  return is_indirect || find_conversion(from, to);
}

const Registration kRegistration{
    "cast", {[](const Call& call) { cast(call.inputs[0], call.outputs[0]); }, can_cast}};

}  // namespace

Conversion find_conversion(DType from, DType to) {
  return kConversions.loops[static_cast<int>(from)][static_cast<int>(to)];
}

void cast(const Array& source, const Array& target) {
  if (source.dtype == target.dtype) return copy(source, *target.reshaped(source.shape));
  const Conversion run = find_conversion(source.dtype, target.dtype);
  const Array from = contiguous(source);
  parallel_for(from.numel(), kMemoryGrain, [&](int64_t begin, int64_t end) {
    const auto at = [&](const Array& x) { return x.data<char>() + begin * item_size(x.dtype); };
    if (run) return run(at(from), at(target), end - begin);
    // Other pairs go through float32, in tiles that stay in the first-level cache.
    constexpr int64_t kTile = 512;
    for (alignas(kAlignment) float tile[kTile]; begin < end; begin += kTile) {
      const int64_t count = std::min(kTile, end - begin);
      find_conversion(from.dtype, DType::kFloat32)(at(from), tile, count);
      find_conversion(DType::kFloat32, target.dtype)(tile, at(target), count);
    }
  });
}

Array contiguous_as(const Array& array, DType dtype) {
  if (array.dtype == dtype) return contiguous(array);
  Array result = Array::empty(array.shape, dtype);
  cast(array, result);
  return result;
}

Array as_float32(const Array& array) {
  if (!is_half(array.dtype)) return array;
  Array distinct = array;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.strides[axis] == 0) distinct.shape[axis] = 1;
  }
  return contiguous_as(distinct, DType::kFloat32).broadcast_to(array.shape);
}

void run_in_float32(const Call& call, void (*run)(const Call&)) {
  const auto is_narrow = [](const Array& array) { return is_half(array.dtype); };
  if (std::ranges::none_of(call.inputs, is_narrow) &&
      std::ranges::none_of(call.outputs, is_narrow)) {
    return run(call);
  }
  std::vector<Array> inputs, outputs;
  for (const Array& x : call.inputs) inputs.push_back(as_float32(x));
  for (const Array& x : call.outputs) outputs.push_back(is_narrow(x) ? Array::empty(x.shape) : x);
  run({inputs, outputs, call.attributes});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_narrow(call.outputs[i])) cast(outputs[i], call.outputs[i]);
  }
}

}  // namespace sampan
