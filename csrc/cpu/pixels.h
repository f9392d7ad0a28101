#pragma once

#include "cpu/copy.h"

namespace sampan {

// Images that have their channels last, as a matrix with a dense row for each pixel. A slice of
// the channels is not copied.
inline Array pixel_rows(const Array& images) {
  const Dims shape{images.numel() / images.shape.back(), images.shape.back()};
  std::optional<Array> view = images.reshaped(shape);
  if (!view || (view->strides[1] != 1 && shape[1] > 1)) view = clone(images).reshaped(shape);
  return *view;
}

}  // namespace sampan
