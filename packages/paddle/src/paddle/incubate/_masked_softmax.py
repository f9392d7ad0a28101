"""The softmax of attention scores under a mask."""

import math

from sampan.core import Tensor, ops
from sampan.core.ops.sizes import positions
from sampan.nn.functional import softmax


def softmax_mask_fuse(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return the softmax of ``x + mask`` over the last axis."""
    return softmax(x + mask)


def softmax_mask_fuse_upper_triangle(x: Tensor) -> Tensor:
    """Return the softmax of ``[batch, heads, queries, keys]``, with no weight on later keys."""
    is_later = positions(x, 3).flatten() > positions(x, 2).reshape([-1, 1])
    return softmax(ops.masked_fill(x, is_later, -math.inf))
