"""The geometry of a window that slides over spatial axes, as in convolution and pooling.

``rank`` is the number of spatial axes. The ``as_`` functions turn Paddle's spellings into
attributes, and the rest work on sizes, which may be symbolic.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final, TypeAlias

from sampan.core.arguments import as_ints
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

_CHANNELS_FIRST = {1: ("NCL", "NCW"), 2: ("NCHW",), 3: ("NCDHW",)}
_CHANNELS_LAST = {1: ("NLC", "NWC"), 2: ("NHWC",), 3: ("NDHWC",)}

# Far beyond any real window, and low enough that a kernel's index arithmetic cannot overflow.
_LARGEST = 2**31 - 1


def is_channels_last(op: str, data_format: str, rank: int) -> bool:
    """Return whether ``data_format`` puts the channels after the spatial axes."""
    if data_format in _CHANNELS_FIRST[rank]:
        return False
    if data_format in _CHANNELS_LAST[rank]:
        return True
    raise ValueError(
        f"{op}: data_format is {data_format!r}, but must be {_CHANNELS_FIRST[rank][0]!r} or "
        f"{_CHANNELS_LAST[rank][0]!r}."
    )


def to_channels_first(x: Tensor) -> Tensor:
    """Return a view of ``x`` with its last axis moved to second place."""
    return transpose(x, (0, x.ndim - 1, *range(1, x.ndim - 1)))


def to_channels_last(x: Tensor) -> Tensor:
    """Return ``x`` with its second axis moved to the end, in row-major order."""
    return row_major(transpose(x, (0, *range(2, x.ndim), 1)))


def _in_range(op: str, name: str, value: Any, low: int) -> tuple[int, ...]:
    numbers = as_ints(op, name, value)
    if any(is_outside(number, low, _LARGEST) for number in numbers):
        raise ValueError(f"{op}: {name} is {value}, but must be from {low} to {_LARGEST}.")
    return numbers


def as_per_axis(op: str, name: str, value: Any, rank: int, least: int = 1) -> tuple[int, ...]:
    """Return one integer for each spatial axis, given that or one for all."""
    if type(value) is int and least <= value <= _LARGEST:
        return (value,) * rank
    numbers = _in_range(op, name, value, least)
    if len(numbers) not in (1, rank):
        raise ValueError(f"{op}: {name} is {value}, but must be one integer or {rank} of them.")
    return numbers * (rank // len(numbers))


def as_padding(op: str, padding: Any, rank: int, channels_last: bool = False) -> Padding:
    """Return the padding attribute for any of Paddle's spellings.

    These are "SAME", "VALID", one amount, one for each spatial axis, two for each, and a pair for
    each axis of the tensor.
    """
    if type(padding) is int and 0 <= padding <= _LARGEST:
        return (padding,) * (2 * rank)
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"{op}: padding is {padding!r}, but a word must be 'SAME' or 'VALID'.")
        return SAME if padding.upper() == "SAME" else (0,) * (2 * rank)
    if isinstance(padding, (list, tuple)) and padding and isinstance(padding[0], (list, tuple)):
        return _from_pairs(op, padding, rank, channels_last)
    amounts = _in_range(op, "padding", padding, 0)
    if len(amounts) not in (1, rank, 2 * rank):
        raise ValueError(
            f"{op}: padding is {padding}, but must be one amount, or one or two for each of the "
            f"{rank} spatial axes."
        )
    return tuple([amount for amount in amounts for _ in range(2 * rank // len(amounts))])


def _from_pairs(op: str, padding: Sequence[Any], rank: int, channels_last: bool) -> Padding:
    pairs = [_in_range(op, "padding", pair, 0) for pair in padding]
    if len(pairs) == rank + 2 and pairs[0] == pairs[-1 if channels_last else 1] == (0, 0):
        pairs = pairs[1:-1] if channels_last else pairs[2:]
    if [len(pair) for pair in pairs] != [2] * rank:
        raise ValueError(
            f"{op}: padding is {padding}, but must have a pair for each of the {rank + 2} axes, "
            "with zeros for the batch and the channels."
        )
    return tuple([amount for pair in pairs for amount in pair])


def require_indexable(**settings: Sequence[int] | None) -> None:
    """Refuse an op's attributes if a kernel could not compute positions from them."""
    for name, numbers in settings.items():
        if any(is_outside(number, -_LARGEST, _LARGEST) for number in numbers or ()):
            raise ValueError(f"{name} is {numbers}, but must be at most {_LARGEST} in size.")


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
        windows = (size + sum(pair) - span + (step - 1) * ceil_mode) // step + 1
        if certainly(windows < 1) and certainly(size > 0):
            raise ValueError(
                f"the window spans {list(spans)}, which does not fit in the spatial sizes "
                f"{list(sizes)} of x with the padding {pairs}."
            )
        return greatest(windows, 0)

    return list(map(count, sizes, spans, stride, pairs))
