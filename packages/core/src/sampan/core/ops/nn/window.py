"""The geometry of a window that slides over spatial axes, as in convolution and pooling.

``rank`` is the number of spatial axes. The ``as_`` functions turn Paddle's spellings into
attributes, and the rest work on sizes, which may be symbolic.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, TypeAlias

from sampan.core.dispatch.shape_inference import is_outside
from sampan.core.ops.copy import row_major
from sampan.core.ops.shape import transpose
from sampan.core.symbolic import certainly, greatest
from sampan.core.tensor import Tensor

__all__: list[str] = []

Padding: TypeAlias = "tuple[int, ...] | None"
"""The amounts before and after each spatial axis in turn, or SAME."""

SAME: Final = None
"""The padding that gives ``ceil(size / stride)`` windows. An odd element goes at the end."""

# Far beyond any real window, and low enough that a kernel's index arithmetic cannot overflow.
MAX_WINDOW = 2**31 - 1


def to_channels_first(x: Tensor) -> Tensor:
    """Return a view of ``x`` with its last axis moved to second place."""
    return transpose(x, (0, x.ndim - 1, *range(1, x.ndim - 1)))


def to_channels_last(x: Tensor) -> Tensor:
    """Return ``x`` with its second axis moved to the end, in row-major order."""
    return row_major(transpose(x, (0, *range(2, x.ndim), 1)))


def require_indexable(**settings: Sequence[int] | None) -> None:
    """Refuse an op's attributes if a kernel could not compute positions from them."""
    for name, numbers in settings.items():
        for number in numbers or ():
            if is_outside(number, -MAX_WINDOW, MAX_WINDOW):
                raise ValueError(f"{name} is {numbers}, but must be at most {MAX_WINDOW} in size.")


def window_spans(kernel: Sequence[int], dilation: Sequence[int]) -> list[int]:
    """Return how many elements a dilated window reaches over along each axis."""
    return [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]


def padding_pairs(
    sizes: Sequence[int], spans: Sequence[int], stride: Sequence[int], padding: Padding
) -> list[tuple[int, int]]:
    """Return the amounts before and after each axis. With SAME they depend on ``sizes``."""
    if padding is not SAME:
        return list(zip(padding[::2], padding[1::2], strict=True))
    totals = [
        greatest(span - 1 - (size - 1) % step, 0)
        for size, span, step in zip(sizes, spans, stride, strict=True)
    ]
    return [(total // 2, total - total // 2) for total in totals]


def window_counts(
    sizes: Sequence[int],
    spans: Sequence[int],
    stride: Sequence[int],
    padding: Padding,
    ceil_mode: bool = False,
) -> list[int]:
    """Return the output's spatial sizes. ``ceil_mode`` counts a last window that overhangs."""
    pairs = padding_pairs(sizes, spans, stride, padding)

    def count(size: int, span: int, step: int, pair: tuple[int, int]) -> Any:
        windows = (size + (sum(pair) - span + (step - 1) * ceil_mode)) // step + 1
        if type(windows) is int and windows > 0:
            return windows
        if certainly(windows < 1) and certainly(size > 0):
            raise ValueError(
                f"the window spans {list(spans)}, which does not fit in the spatial sizes "
                f"{list(sizes)} of x with the padding {pairs}."
            )
        return greatest(windows, 0)

    return list(map(count, sizes, spans, stride, pairs))
