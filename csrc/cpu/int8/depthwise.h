#pragma once

#include "cpu/conv/correlation.h"

namespace sampan::int8 {

// One filter for each channel. `problem` describes the call's images, whose channels are last.
void correlate_depthwise(const Call& call, const Correlation& problem);

}  // namespace sampan::int8
