// Paddle's interface for custom operators, on Sampan. docs/custom-ops.md describes it.
#pragma once

#include <algorithm>
#include <cmath>
#include <iostream>

#include "../sampan/dispatch.h"
#include "../sampan/functions.h"
#include "../sampan/registry.h"

namespace phi {
using paddle::CPUPlace;
using paddle::DataType;
using paddle::Place;
namespace dtype = paddle;
}  // namespace phi
