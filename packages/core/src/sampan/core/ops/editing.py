"""Tensor methods that replace all of a tensor's values, or change its shape, in place."""

from __future__ import annotations

from typing import Any

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor, method
from sampan.core.inference import can_broadcast
from sampan.core.ops.copying import astype, overwrite
from sampan.core.ops.inplace import in_place_view
from sampan.core.ops.views import flatten, reshape, squeeze, transpose, unsqueeze

__all__ = ["flatten_", "reshape_", "squeeze_", "transpose_", "unsqueeze_"]

flatten_ = in_place_view(flatten)
reshape_ = in_place_view(reshape)
squeeze_ = in_place_view(squeeze)
transpose_ = in_place_view(transpose)
unsqueeze_ = in_place_view(unsqueeze)


@method
def set_value(x: Tensor, value: Any) -> None:
    """Overwrite the elements with those of a tensor or an array, without recording it.

    A later backward pass through a graph that saved ``x`` reads the new values.
    """
    source = value if isinstance(value, Tensor) else to_tensor(value)
    if source._shape != x._shape:
        raise ValueError(
            f"set_value: {x.name} has shape {x.shape}, but the value has shape {source.shape}."
        )
    if source.dtype is not x.dtype:
        raise ValueError(
            f"set_value: {x.name} has dtype {x.dtype.label}, but the value has dtype "
            f"{source.dtype.label}. Convert it with astype."
        )
    overwrite(x, source)


@method
def copy_(x: Tensor, other: Tensor, blocking: bool = True) -> Tensor:
    """Overwrite the elements with those of ``other``, broadcast and converted to fit.

    As in Paddle, this is not recorded, like `set_value`. ``blocking`` is a hint.
    """
    if not isinstance(other, Tensor):
        raise TypeError(f"copy_: other must be a Tensor, not {type(other).__name__}.")
    if not can_broadcast(other._shape, x._shape):
        raise ValueError(f"copy_: other has shape {other.shape}, which does not fit {x.shape}.")
    overwrite(x, astype(other.detach(), x.dtype))
    return x
