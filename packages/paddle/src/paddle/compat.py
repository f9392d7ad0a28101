"""What is left of Paddle's helpers for Python 2."""

import math
from collections.abc import Callable
from typing import Any

from paddle import _lazy

__all__ = ["floor_division", "get_exception_message", "long_type", "round", "to_bytes", "to_text"]

long_type = int


def get_exception_message(exc: BaseException) -> str:
    """Return the message of an exception."""
    if exc is None:
        raise AssertionError("get_exception_message: exc is None, but must be an exception.")
    return str(exc)


def _converted(obj: Any, convert: Callable[[Any], Any], inplace: bool) -> Any:
    if isinstance(obj, dict):
        new: Any = {convert(key): convert(value) for key, value in obj.items()}
    elif isinstance(obj, (list, set)):
        new = type(obj)(map(convert, obj))
    else:
        return convert(obj)
    if not inplace:
        return new
    obj.clear()
    (obj.extend if isinstance(obj, list) else obj.update)(new)
    return obj


def to_text(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Decode bytes, or those in a list, a set or a dict."""
    return _converted(obj, lambda x: x.decode(encoding) if isinstance(x, bytes) else x, inplace)


def to_bytes(obj: Any, encoding: str = "utf-8", inplace: bool = False) -> Any:
    """Undo `to_text`."""
    return _converted(obj, lambda x: x.encode(encoding) if isinstance(x, str) else x, inplace)


def round(x: float, d: int = 0) -> float:
    """Round to ``d`` decimals, and halves away from zero."""
    return math.copysign(math.floor(abs(x) * 10**d + 0.5), x) / 10.0**d


def floor_division(x: Any, y: Any) -> Any:
    """Return ``x // y``."""
    return x // y


__getattr__, __dir__ = _lazy.attach(__name__)
