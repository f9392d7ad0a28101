// The ways of multiplying levels, all of which give exact int32 sums.
//
// Each goes along the depth in steps. A step is four bytes of a row of the left operand, and four
// bytes for each column of a panel of weights. A panel starts with each column's initial sum.
#pragma once

#include <cstdint>

#include "cpu/simd/simd.h"

namespace sampan::int8 {

enum class Method {
  kWords,  // Two levels to a step, widened to int16. It serves any weights on any processor.
  kWide,   // The same for levels that are int16, whose products need 32 bits.
  kPairs,  // Four, with x86's product of bytes, whose int16 sums only small weights are sure to
           // fit.
  kQuads,  // Four, with the dot products of VNNI or Arm.
  kTiles,  // Four, on the tile unit (AMX).
};

// The sums that stay in registers, and what the steps must be a multiple of.
struct TileShape {
  int64_t rows, columns, steps;
};

constexpr TileShape tile_shape(Method method) {
  return method == Method::kTiles ? TileShape{32, 32, 16}
                                  : TileShape{6, kRegisters / 8 * kLanes, 1};
}

struct Operands {
  const uint8_t* rows;
  int64_t row_bytes;
  const int32_t* panels;
  int64_t steps;
  int64_t run;  // How many steps kPairs adds up in int16: 1, 2 or 4, which divides `steps`.
  int32_t* sums;
  int64_t sums_stride;
};

// Memory that will be needed next. Fetching a little at each step hides its latency.
struct Prefetch {
  const char* next;
  int64_t bytes_per_step;
  // Floats that will be added to the sums or replace them. Each tile fetches its own.
  const float* floats = nullptr;
  int64_t floats_stride = 0;
};

// Writes whole vectors of sums. kTiles also reads and writes whole tiles of rows, and needs
// `amx::Tiles`.
void multiply_panels(Method method, const Operands& operands, int64_t height, int64_t width,
                     Prefetch& prefetch);

}  // namespace sampan::int8
