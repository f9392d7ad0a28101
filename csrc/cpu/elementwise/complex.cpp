// The arithmetic of complex64 that spectra go through.
#include "cpu/elementwise/map.h"
#include "cpu/simd/trigonometry.h"

namespace sampan {
namespace {

using C = Complex64;

struct Parts {
  Vec real, imag;
};

Parts load_parts(const void* numbers, int64_t at, int64_t lanes) {
  const float* x = static_cast<const float*>(numbers) + 2 * at;
  const int64_t lower = std::min<int64_t>(2 * lanes, kLanes);
  const Vec a = load(x, lower), b = load(x + lower, 2 * lanes - lower);
  return {alternate_lanes<0>(a, b), alternate_lanes<1>(a, b)};
}

Vec magnitude(Parts z) {
  const Vec squares = z.real * z.real + z.imag * z.imag;
  const IntVec is_safe =
      ((squares > 0x1p-100f) & (squares < kInfinity)) | ((z.real == 0) & (z.imag == 0));
  if (!any(~is_safe)) return sqrt(squares);
  const auto exact = [](float real, float imag) { return std::hypot(real, imag); };
  return is_safe ? sqrt(squares) : by_lane(exact, z.real, z.imag);
}

Vec angle(Parts z) { return atan2(z.imag, z.real); }

template <Vec (&kFunction)(Parts)>
[[gnu::flatten]] void to_real(const MapBlock& shared, const void*) {
  const MapBlock block = shared;
  for_each_vector(block.length, [&](int64_t at, auto lanes) {
    const Vec value = kFunction(load_parts(block.inputs[0].first, at, lanes));
    store(static_cast<float*>(block.output) + at, value, lanes);
  });
}

[[gnu::flatten]] void abs_grad(const MapBlock& shared, const void*) {
  const MapBlock block = shared;
  for_each_vector(block.length, [&](int64_t at, auto lanes) {
    const Vec grad = load(static_cast<const float*>(block.inputs[0].first) + at, lanes);
    const Parts z = load_parts(block.inputs[1].first, at, lanes);
    const Vec size = magnitude(z), divisor = size == 0 ? splat(1) : size;
    const Vec real = grad * (z.real / divisor), imag = -grad * (z.imag / divisor);
    float* out = static_cast<float*>(block.output) + 2 * at;
    const int64_t lower = std::min<int64_t>(2 * lanes, kLanes);
    store(out, interleave_lanes<0>(real, imag), lower);
    store(out + lower, interleave_lanes<1>(real, imag), 2 * lanes - lower);
  });
}

// GCC would negate the imaginary parts one at a time.
void conjugate(const MapBlock& block, const void*) {
  const IntVec signs = lane_indices() << 31;
  const float* const x = static_cast<const float*>(block.inputs[0].first);
  for_each_vector(2 * block.length,
                  [=, out = static_cast<float*>(block.output)](int64_t at, auto lanes) {
                    store(out + at, Vec(IntVec(load(x + at, lanes)) ^ signs), lanes);
                  });
}

// For ops whose last input is complex, and any other float32.
template <MapLoop kLoop>
constexpr Kernel dense_kernel() {
  const auto run = [](const Call& call) {
    for_each_dense_block(call.inputs, call.outputs[0], kComputeGrain, kLoop, nullptr);
  };
  const auto accepts = [](const Call& call) {
    return call.inputs.back().dtype == DType::kComplex64 &&
           (call.inputs.size() == 1 || call.inputs[0].dtype == DType::kFloat32);
  };
  return {run, accepts};
}

constexpr auto multiply = [](C x, C y) {
  return C{x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
};

const Registration kRegistrations[] = {
    {"complex", scalar_kernel<C, float, float>([](float x, float y) { return C{x, y}; })},
    {"conj", dense_kernel<conjugate>()},
    {"abs", dense_kernel<to_real<magnitude>>()},
    {"abs_grad", dense_kernel<abs_grad>()},
    {"angle", dense_kernel<to_real<angle>>()},
    {"add", scalar_kernel<C, C, C>([](C x, C y) { return C{x.real + y.real, x.imag + y.imag}; })},
    {"subtract",
     scalar_kernel<C, C, C>([](C x, C y) { return C{x.real - y.real, x.imag - y.imag}; })},
    {"multiply", scalar_kernel<C, C, C>(multiply)},
};

}  // namespace
}  // namespace sampan
