"""Turns Paddle's spellings of layouts, window sizes and padding into the attributes of ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.arguments import as_ints
from sampan.core.dispatch.shape_inference import is_outside
from sampan.core.ops.nn.window import (
    MAX_WINDOW,
    SAME,
    Padding,
)

__all__: list[str] = []

_CHANNELS_FIRST = {1: ("NCL", "NCW"), 2: ("NCHW",), 3: ("NCDHW",)}
_CHANNELS_LAST = {1: ("NLC", "NWC"), 2: ("NHWC",), 3: ("NDHWC",)}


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


def _in_range(op: str, name: str, value: Any, low: int) -> tuple[int, ...]:
    numbers = as_ints(op, name, value)
    if any(is_outside(number, low, MAX_WINDOW) for number in numbers):
        raise ValueError(f"{op}: {name} is {value}, but must be from {low} to {MAX_WINDOW}.")
    return numbers


def as_per_axis(op: str, name: str, value: Any, rank: int, least: int = 1) -> tuple[int, ...]:
    """Return one integer for each spatial axis, given that or one for all."""
    if type(value) is int and least <= value <= MAX_WINDOW:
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
    if type(padding) is int and 0 <= padding <= MAX_WINDOW:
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
