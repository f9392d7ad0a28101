#pragma once

#include "cpu/conv/correlation.h"

namespace sampan::int8 {

// Returns false, having done nothing, unless the method is both exact and faster. `problem`
// describes the call's images, whose channels are last.
bool correlate_by_winograd(const Call& call, const Correlation& problem);

}  // namespace sampan::int8
