// The arithmetic of complex64 that spectra go through.
#include <cmath>

#include "cpu/elementwise/map.h"

namespace sampan {
namespace {

using C = Complex64;

// In float64 the squares neither overflow nor vanish.
float magnitude(C z) {
  const double real = z.real, imag = z.imag;
  const bool is_infinite = (std::abs(z.real) == INFINITY) | (std::abs(z.imag) == INFINITY);
  const float size = std::sqrt(real * real + imag * imag);
  return is_infinite ? INFINITY : size;
}

constexpr auto abs_grad = [](float grad, C z) {
  const float size = magnitude(z), divisor = size + (size == 0);
  return C{grad * (z.real / divisor), -grad * (z.imag / divisor)};
};

constexpr auto multiply = [](C x, C y) {
  return C{x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
};

const Registration kRegistrations[] = {
    {"complex", scalar_kernel<C, float, float>([](float x, float y) { return C{x, y}; })},
    {"conj", scalar_kernel<C, C>([](C z) { return C{z.real, -z.imag}; })},
    {"abs", scalar_kernel<float, C>([](C z) { return magnitude(z); })},
    {"abs_grad", scalar_kernel<C, float, C>(abs_grad)},
    {"add", scalar_kernel<C, C, C>([](C x, C y) { return C{x.real + y.real, x.imag + y.imag}; })},
    {"subtract",
     scalar_kernel<C, C, C>([](C x, C y) { return C{x.real - y.real, x.imag - y.imag}; })},
    {"multiply", scalar_kernel<C, C, C>(multiply)},
};

}  // namespace
}  // namespace sampan
