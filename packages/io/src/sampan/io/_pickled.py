"""What a checkpoint's pickle may construct: tensors and plain data, from checked arguments."""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.core.random import GeneratorState
from sampan.io._bytes import Array, byte_count
from sampan.io._errors import Malformed

_OLD_MODULES = {"__builtin__": "builtins", "numpy._core.multiarray": "numpy.core.multiarray"}


def plain_name(module: str, name: str) -> str:
    """Return one dotted name for what Python 2, Python 3 and each NumPy spell differently."""
    return f"{_OLD_MODULES.get(module, module)}.{name}"


@dataclasses.dataclass
class Elements:
    """An array's bytes, or None if they were skipped."""

    data: Array | None


@dataclasses.dataclass
class Saved:
    """A tensor that Paddle wrote as the pair of its name and its array."""

    name: str
    array: Array


class Unbuilt:
    """An array or a dtype, to which a later opcode gives its state. ``keys`` remember it."""

    def __init__(self, dtype: np.dtype[Any] | None = None) -> None:
        self.dtype = dtype
        self.keys: list[int] = []

    def build(self, state: Any) -> Any:
        """Return the array, or this dtype with its byte order."""
        if self.dtype is not None:
            self.dtype = self.dtype.newbyteorder(state[1])
            return self
        shape, unbuilt, is_fortran, data = state[-4:]
        return _array(data, unbuilt.dtype, shape, "F" if is_fortran else "C")


def _array(data: Any, dtype: np.dtype[Any], shape: Any, order: Any) -> Array:
    size = byte_count(shape, dtype)
    if dtype.kind == "O":
        return np.fromiter(_listed(data), dtype).reshape(shape)
    if type(data) is not Elements:
        data = Elements(np.frombuffer(encode(data) if type(data) is str else data, "u1").copy())
    if data.data is None:
        return np.broadcast_to(
            np.zeros((), dtype.kind + "1" if dtype.kind in "SU" else dtype), shape
        )
    if data.data.size != size:
        raise Malformed(f"an array of shape {list(shape)} has {data.data.size} bytes, not {size}")
    return np.ndarray(shape, dtype, data.data, order=order)


def _dtype(code: Any, *_: Any) -> Unbuilt:
    if not (isinstance(code, str) and re.fullmatch(r"[biufcOSU]\d{1,9}", code)):
        raise Malformed(f"an array has the dtype {code!r:.60}, which no checkpoint needs")
    return Unbuilt(np.dtype("O" if code[0] == "O" else code))


def _listed(items: Any) -> Any:
    if type(items) not in (list, tuple):
        raise Malformed(f"it has a {type(items).__name__} where a list belongs")
    return items


def _tuple(items: Any = ()) -> Any:
    is_tensor = [type(each) for each in _listed(items)] == [str, np.ndarray]
    return Saved(*items) if is_tensor else tuple(items)


def _bytes(data: Any = b"", encoding: str = "latin1") -> bytes:
    return encode(data) if type(data) is str else bytes(memoryview(data))


def encode(text: Any, encoding: str = "latin1") -> Any:
    """Return the bytes that protocol 2 writes as text."""
    return text if type(text) is Elements else str.encode(text, "latin1")


def _data(expression: Any, names: Any) -> Any:
    if expression != "data":
        raise Malformed("it calls eval, which is not allowed")
    return names["data"]


CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": encode,
    "builtins.bytearray": lambda *arguments: bytearray(_bytes(*arguments)),
    "builtins.bytes": _bytes,
    "builtins.complex": complex,
    "builtins.eval": _data,
    "builtins.frozenset": lambda items: frozenset(_listed(items)),
    "builtins.range": range,
    "builtins.set": lambda items: set(_listed(items)),
    "builtins.slice": slice,
    "builtins.tuple": _tuple,
    "builtins.xrange": range,
    "collections.OrderedDict": lambda items=(): collections.OrderedDict(_listed(items)),
    "numpy.core.multiarray._reconstruct": lambda *_: Unbuilt(),
    "numpy.core.multiarray.scalar": lambda unbuilt, data: _array(data, unbuilt.dtype, (), "C")[()],
    "numpy.dtype": _dtype,
    "numpy.ndarray": lambda *_: Unbuilt(),
    "sampan.core.random.GeneratorState": GeneratorState,
}
