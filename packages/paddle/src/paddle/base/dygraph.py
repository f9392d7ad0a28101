"""Paddle 1.8's ways into dynamic mode, which Paddle 2 keeps."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from paddle import _lazy
from paddle._modes import disable_static as enable_dygraph
from paddle._modes import enable_static as disable_dygraph
from paddle._modes import in_dynamic_mode as enabled
from sampan import static
from sampan.autograd import grad
from sampan.core import DenseTensor, Tensor, no_grad, to_tensor, unique_name
from sampan.core.dlpack import from_dlpack
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.core.places import PlaceLike, as_place, using_device
from sampan.static.static_mode import eager_mode

__all__ = [
    "disable_dygraph",
    "enable_dygraph",
    "enabled",
    "grad",
    "guard",
    "no_grad",
    "to_variable",
]


@contextlib.contextmanager
def guard(place: PlaceLike | None = None) -> Iterator[None]:
    """Run the block's ops as they are called, with new default programs and names from 0."""
    programs = static.program_guard(static.Program(), static.Program())
    device = contextlib.nullcontext() if place is None else using_device(as_place(place))
    with eager_mode(), unique_name.guard(), programs, device:
        yield


def to_variable(
    value: Any,
    name: str | None = None,
    zero_copy: bool | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return a tensor as it is, or a copy of other data, or with ``zero_copy`` an array's view."""
    if isinstance(value, Tensor):
        return value
    if zero_copy and isinstance(value, np.ndarray):
        tensor = from_dlpack(value).to(as_place(None), dtype and as_dtype(dtype))
    else:
        tensor = to_tensor(value._tensor if isinstance(value, DenseTensor) else value, dtype)
    if name is not None:
        tensor.name = name
    return tensor


__getattr__, __dir__ = _lazy.attach(__name__)
