"""Lays out a tensor's values as Paddle does."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

INDENT = " " * len("Tensor(")

_options: dict[str, Any] = {
    "precision": 8,
    "threshold": 1000,
    "edgeitems": 3,
    "sci_mode": False,
    "linewidth": 80,
}


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Change how tensors print. An option left at None keeps its value.

    A tensor with over ``threshold`` elements shows only ``edgeitems`` at each end of each axis.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, int):
            raise TypeError(f"set_printoptions: {name} is {value!r}, but must be an integer.")
        if value < 0:
            raise ValueError(f"set_printoptions: {name} is {value}, but cannot be negative.")
    _options.update(given)


def _format_number(number: Any) -> str:
    precision = _options["precision"]
    spec = f".{precision}{'e' if _options['sci_mode'] else 'f'}"
    if isinstance(number, complex):
        return f"({number.real:{spec}}{number.imag:+{spec}}j)"
    if not isinstance(number, float):
        return str(number)
    return f"{number:.0f}." if number.is_integer() and spec[-1] == "f" else format(number, spec)


def format_values(array: np.ndarray[Any, Any]) -> str:
    """Return the values in nested brackets, aligned in columns."""
    layout = {"threshold": _options["threshold"], "edgeitems": _options["edgeitems"]}
    shown: list[str] = []

    def collect(element: Any) -> str:
        shown.append(_format_number(element.item()))
        return shown[-1]

    # A first pass finds which elements show, and so how wide a column must be.
    np.array2string(array, sys.maxsize, formatter={"all": collect}, **layout)
    is_signed = any(text.startswith("-") for text in shown)
    cells = [text if text.startswith("-") or not is_signed else f" {text}" for text in shown]
    width = max(map(len, cells), default=0)
    remaining = iter(cells)
    return np.array2string(
        array,
        _options["linewidth"] + len(INDENT),
        separator=", ",
        prefix=INDENT,
        formatter={"all": lambda _: next(remaining).ljust(width)},
        **layout,
    )
