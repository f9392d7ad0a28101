// Comparisons of float32 values and int64 indices, and `where`. A boolean is any byte.
#include <functional>

#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

template <class Compare>
constexpr Kernel comparison() {
  const auto run = [](const Call& call) {
    if (call.inputs[0].dtype == DType::kFloat32) {
      map_scalars<uint8_t, float, float>(call, Compare{});
    } else {
      map_scalars<uint8_t, int64_t, int64_t>(call, Compare{});
    }
  };
  const auto accepts = [](const Call& call) {
    return call.inputs[0].dtype == DType::kFloat32 || call.inputs[0].dtype == DType::kInt64;
  };
  return {run, accepts};
}

void where(const Call& call) {
  map_scalars<float, uint8_t, float, float>(
      call, [](uint8_t condition, float x, float y) { return condition ? x : y; });
}

bool returns_float32(const Call& call) { return call.outputs[0].dtype == DType::kFloat32; }

const Registration kRegistrations[] = {
    {"equal", comparison<std::equal_to<>>()},
    {"not_equal", comparison<std::not_equal_to<>>()},
    {"less_than", comparison<std::less<>>()},
    {"less_equal", comparison<std::less_equal<>>()},
    {"greater_than", comparison<std::greater<>>()},
    {"greater_equal", comparison<std::greater_equal<>>()},
    {"where", {where, returns_float32}},
};

}  // namespace
}  // namespace sampan
