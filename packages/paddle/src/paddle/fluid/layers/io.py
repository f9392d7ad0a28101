"""Inputs."""

from __future__ import annotations

from collections.abc import Sequence

from paddle import _lazy
from paddle.fluid._adapting import builds
from sampan import static
from sampan.core.dtypes import DTypeLike

__all__ = ["data"]


@builds
def data(
    name: str,
    shape: Sequence[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
    type: None = None,
    stop_gradient: bool = True,
) -> static.Variable:
    """Declare an input, with a batch axis in front unless ``shape`` has an unknown size.

    Feeds are not checked against it.
    """
    if type is not None:
        raise ValueError(f"data: type is {type!r}, but only tensors can be fed. Leave it out.")
    if append_batch_size and all(size is not None and size >= 0 for size in shape):
        shape = [-1, *shape]
    variable = static.data(name, shape, dtype, lod_level)
    variable.need_check_feed, variable.stop_gradient = False, stop_gradient
    return variable


__getattr__, __dir__ = _lazy.attach(__name__)
