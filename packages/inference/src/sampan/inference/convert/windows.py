"""Converts the layouts and windows of convolutions, pools and norms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.attributes import static_ints


def data_format_of(x: Tensor, stored: str) -> str:
    """Return the format for the rank of ``x``. Files give that of another rank, or "AnyLayout"."""
    middle = "DHW"[5 - x.ndim :] if x.ndim > 3 else "L"
    return f"N{middle}C" if stored.endswith("C") and len(stored) > 2 else f"NC{middle}"


def padding_of(amounts: list[int], algorithm: str) -> Any:
    """Return the amounts of padding, or else SAME or VALID."""
    return amounts if algorithm == "EXPLICIT" else algorithm


def with_height(x: Tensor) -> Tensor:
    """Paddle has no windows in one dimension, so such a tensor gets a height of 1."""
    return x.unsqueeze(2) if x.ndim == 3 else x


def without_height(y: Tensor, x: Tensor) -> Tensor:
    """Undo `with_height` on a result ``y`` of ``x``."""
    return y.squeeze(2) if x.ndim == 3 else y


def per_axis(values: Sequence[Any], neutral: int = 1) -> list[Any]:
    """Return a window's values with one for the height that `with_height` adds."""
    return [neutral] * (len(values) == 1) + list(values)


def window_attrs(x: Tensor, stride: Sequence[int], padding: Sequence[int] | None) -> dict[str, Any]:
    """Return the attributes that Paddle's convolutions and pools share."""
    rank = max(x.ndim - 2, 2)
    amounts = [0] * (2 * rank - len(padding or ())) + static_ints(padding or ())
    return {
        "strides": per_axis(static_ints(stride)) or [1] * rank,
        "paddings": amounts[::2] if amounts[::2] == amounts[1::2] else amounts,
        "padding_algorithm": "SAME" if padding is None else "EXPLICIT",
        "data_format": "NCHW" if rank == 2 else "NCDHW",
    }


def padding_pairs(x: Tensor, size: Any, stride: Any, padding: Any) -> list[Any]:
    """Return a pair of widths for each axis of ``x``, which under SAME may be tensors."""
    if padding is not None:
        return [(0, 0), (0, 0), *zip(padding[::2], padding[1::2], strict=True)]
    pairs: list[Any] = [(0, 0), (0, 0)]
    for axis, (width, step) in enumerate(zip(size, stride, strict=True), 2):
        total = width - 1 - (size_of(x, axis) - 1) % step
        total = total.clip(0) if isinstance(total, Tensor) else max(total, 0)
        pairs.append((total // 2, total - total // 2))
    return pairs
