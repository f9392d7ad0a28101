// The ways of solving a correlation that only images with their channels first take.
//
// Each has two functions. `correlate` writes `y`. `filter_gradient` reads `y` as a gradient, and
// writes the filters' gradient in the order (output, input, tap). One that returns false has met a
// value that is not finite, which another method must handle.
#pragma once

#include "cpu/conv/lattice.h"

namespace sampan {

// Sums of shifted rows, which put pixels in the lanes and so transpose nothing.
namespace direct {
// Roughly the lanes that it multiplies for each tap and result, with those that it wastes.
double cost(const Correlation& problem);
void correlate(const Interleaved& job);
bool filter_gradient(const Correlation& problem, float* gradient);
}  // namespace direct

// The same for one filter to a channel, where neighbouring rows share their loads.
namespace planewise {
bool suits(const Correlation& problem);
void correlate(const Interleaved& job);
bool filter_gradient(const Correlation& problem, float* gradient);
}  // namespace planewise

// Windows of one tap, where each image is a matrix that the filters multiply as it is.
namespace pointwise {
bool suits(const Correlation& problem);
void correlate(const Correlation& problem, const Filters& filters);
void filter_gradient(const Correlation& problem, float* gradient);
}  // namespace pointwise

// Dilated 3x3 windows, as dense ones on each lattice of the image (space-to-batch).
namespace dilated {
bool suits(const Correlation& problem);
bool correlate(const Correlation& problem, const Filters& filters);
bool filter_gradient(const Correlation& problem, float* gradient);
}  // namespace dilated

// One window that is the whole image, where the batch is a matrix.
namespace dense {
bool suits(const Correlation& problem);
void correlate(const Correlation& problem, const Filters& filters);
void filter_gradient(const Correlation& problem, float* gradient);
}  // namespace dense

// Not a method, but a problem that the methods solve faster, and whose result goes back to `y`.
namespace batch_last {
bool suits(const Correlation& problem);
Correlation interleave(const Correlation& problem, bool reads_y);
void write_back(const Correlation& wide, const Correlation& problem);
}  // namespace batch_last

}  // namespace sampan
