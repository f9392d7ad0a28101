"""Padding, with Paddle's ways of listing the widths."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_ints, require_tensors
from sampan.core.ops.pad import pad_axes

__all__ = ["pad", "zeropad2d"]

_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


def _is_channel_last(x: Tensor, data_format: str | None) -> bool:
    if data_format is not None and data_format.upper() not in _FORMATS[x.ndim]:
        raise ValueError(
            f"pad: data_format is {data_format!r}, but must be {' or '.join(_FORMATS[x.ndim])} "
            f"for the shape {x.shape}."
        )
    return data_format is not None and data_format.upper().endswith("C")


def pad(
    x: Tensor,
    pad: IntsLike,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Widen ``x`` by a flat list of (before, after) widths. A negative width crops.

    Args:
        x: A tensor.
        pad: The widths. Those for every axis start at the first. Those for just the spatial axes
            start at the last of them: left, right, top, bottom, front, back. Any other list starts
            at the last axis.
        mode: "constant", "reflect", "replicate" or "circular".
        value: What "constant" pads with.
        data_format: Such as "NHWC". It says which axes are spatial.
        pad_from_left_axis: False starts widths for every axis at the last one.

    >>> paddle.nn.functional.pad(paddle.to_tensor([[[1.0, 2.0]]]), [1, 2]).tolist()
    [[[0.0, 1.0, 2.0, 0.0, 0.0]]]
    """
    require_tensors("pad", x=x)
    widths = as_ints("pad", "pad", pad)
    if len(widths) % 2 or len(widths) > 2 * x.ndim:
        raise ValueError(
            f"pad: pad is {list(widths)}, but must hold two widths for each of some axes of the "
            f"shape {x.shape}."
        )
    pairs = list(zip(widths[::2], widths[1::2], strict=True))
    if len(pairs) < x.ndim or not pad_from_left_axis:
        pairs.reverse()
    if x.ndim in _FORMATS and len(pairs) == x.ndim - 2 and _is_channel_last(x, data_format):
        pairs.append((0, 0))
    return pad_axes(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, mode, value)


def zeropad2d(
    x: Tensor, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Pad images with zeros by the widths (left, right, top, bottom)."""
    return pad(x, padding, data_format=data_format)
