"""Nests and sizes, where Paddle 1 kept them."""

from typing import Any

from paddle.utils.layers_utils import *
from paddle.utils.layers_utils import __all__ as __all__


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """Return ``n`` numbers, given those or one for all."""
    items = [value] * n if isinstance(value, dtype) else value
    if not isinstance(items, (list, tuple)) or len(items) != n:
        raise ValueError(f"{name} is {value!r}, but must be one {dtype.__name__} or a list of {n}.")
    return list(items)
