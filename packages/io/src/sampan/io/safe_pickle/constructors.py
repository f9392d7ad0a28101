"""What a checkpoint's pickle may construct: tensors and plain data, from checked arguments."""

from __future__ import annotations

import collections
import copyreg
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import operator
import pathlib
import random
import re
import types
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.core import Size, places
from sampan.core.dtypes import DType, as_dtype
from sampan.core.random import GeneratorState
from sampan.io.array_bytes import Array, byte_count
from sampan.io.errors import Malformed
from sampan.io.safe_pickle.classes import StandIn, member

_MODULES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy._core.multiarray": "numpy.core.multiarray",
    "numpy._core.numeric": "numpy.core.numeric",
    "pathlib._local": "pathlib",
}
_OLD_NAMES = {"builtins.long": "int", "builtins.unicode": "str", "builtins.xrange": "range"}
# A path or a fraction costs more to build than its length, so a file must not choose that freely.
_LONGEST_TEXT = 1 << 12


_SCALARS: set[Any] = {np.dtype(code).type for code in "bhilqBHILQefdgFDSUMm"}
_DATA = {type(None), bool, int, float, str, bytes, range, *_SCALARS}


def plain_name(module: str, name: str) -> str:
    """Return one dotted name for what each Python and each NumPy spell differently."""
    module = _MODULES.get(module, module)
    return f"{module}.{_OLD_NAMES.get(f'{module}.{name}', name)}"


def portable_reduce(obj: Any) -> Any:
    """Return how to pickle what would otherwise name the internals of Sampan or of NumPy."""
    if isinstance(obj, Size):
        return list, (), None, iter(obj)
    if isinstance(obj, DType):
        return as_dtype, (obj.label,)
    if isinstance(obj, enum.Enum) and isinstance(obj.value, (int, str)):
        # Python's own spelling cannot be told from the call of a function.
        return copyreg.__newobj__, (type(obj), obj.value)  # type: ignore[attr-defined]
    if isinstance(obj, StandIn):
        raise ValueError(f"save: nothing was written. {obj._missing('class to be saved as')}")
    if isinstance(obj, np.bool_):
        return bool, (bool(obj),)  # NumPy 1 and 2 have no name for its class in common.
    if type(obj) in (np.datetime64, np.timedelta64):
        return type(obj), (int(obj.view("int64")), np.datetime_data(obj.dtype))
    if type(obj) in _SCALARS:
        value = obj.item()
        return type(obj), (str(obj) if isinstance(value, np.generic) else value,)
    return NotImplemented


@dataclasses.dataclass
class ArrayBytes:
    """An array's bytes, or None if they were skipped."""

    data: Array | None


@dataclasses.dataclass
class NamedArray:
    """A tensor that Paddle wrote as the pair of its name and its array."""

    name: str
    array: Array


class Deferred:
    """An object that ``build`` makes once a later opcode gives its state. ``keys`` remember it."""

    def __init__(self, build: Callable[[Any], Any], holds_objects: bool = False) -> None:
        self.build, self.holds_objects = build, holds_objects
        self.keys: list[int] = []


def require_plain_data(state: Any) -> Any:
    """Return a state that is about to be looked into, provided that looking runs nothing.

    A defaultdict would call its factory, and an object's attribute may be a class to call.
    """
    waiting, seen = [state], set[int]()
    while waiting:
        kind = type(item := waiting.pop())
        if kind in (dict, list, tuple):
            if id(item) not in seen:
                seen.add(id(item))
                waiting += item.values() if kind is dict else item
        elif kind is np.ndarray:
            waiting += item.flat if item.dtype.hasobject else ()
        elif kind not in _DATA and kind.__module__ != "numpy.random.bit_generator":
            raise Malformed(f"it has a {kind.__name__} where plain data belongs")
    return state


def _filled(state: Any) -> Array:
    shape, dtype, is_fortran, data = _listed(state)[-4:]
    return _array(data, dtype, shape, "F" if is_fortran else "C")


def _array(data: Any, dtype: Any, shape: Any, order: Any) -> Array:
    if not isinstance(dtype, np.dtype):
        raise Malformed(f"it has a {type(dtype).__name__} where a dtype belongs")
    size = byte_count(shape, dtype)
    if dtype.kind == "O":
        return np.fromiter(_listed(data), dtype).reshape(shape)
    if type(data) is not ArrayBytes:
        data = ArrayBytes(np.frombuffer(encode(data) if type(data) is str else data, "u1").copy())
    if data.data is None:
        return np.broadcast_to(
            np.zeros((), dtype.kind + "1" if dtype.kind in "SU" else dtype), shape
        )
    if data.data.size != size:
        raise Malformed(f"an array of shape {list(shape)} has {data.data.size} bytes, not {size}")
    return np.ndarray(shape, dtype, data.data, order=order)


def _from_buffer(data: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Array:
    """Return an array of protocol 5, whose axes may be stored in another order."""
    if dtype.hasobject:
        raise Malformed("it has an array of objects in a buffer")
    data = ArrayBytes(np.frombuffer(data, "u1")) if type(data) is bytearray else data
    if axes is None:
        return _array(data, dtype, shape, order)
    return _array(data, dtype, shape, "C").transpose(axes)


def _scalar(kind: Callable[..., Any]) -> Callable[..., Any]:
    def build(value: Any, *unit: Any) -> Any:
        is_text = kind in (np.str_, np.bytes_)
        if type(value) not in ((str, bytes) if is_text else (bool, int, float, complex, str)):
            raise Malformed(f"it has a {type(value).__name__} where a scalar belongs")
        return kind(value, *unit)

    return build


def _python_random(state: Any) -> random.Random:
    generator = random.Random()
    generator.setstate(state)
    return generator


def _dtype(code: Any, *_: Any) -> Deferred:
    if not (isinstance(code, str) and re.fullmatch(r"[biufcOSU]\d{1,9}|[Mm]8", code)):
        raise Malformed(f"an array has the dtype {code!r:.60}, which no checkpoint needs")

    def build(state: Any) -> np.dtype[Any]:
        spelling = "O" if code[0] == "O" else code
        if code[0] in "Mm":
            unit, count = state[8][1][:2]
            spelling += f"[{max(operator.index(count), 1)}{bytes.decode(unit)}]"
        dtype: np.dtype[Any] = np.dtype(spelling).newbyteorder(state[1])
        if dtype.kind != code[0]:
            raise Malformed("an array has a unit of time that is not valid")
        # Only a dtype that is spelled as native is NumPy's own object for it.
        return np.dtype(spelling) if dtype.isnative else dtype

    return Deferred(build)


def _listed(items: Any) -> Any:
    if type(items) not in (list, tuple):
        raise Malformed(f"it has a {type(items).__name__} where a list belongs")
    return items


def _tuple(items: Any = ()) -> Any:
    is_tensor = [type(each) for each in _listed(items)] == [str, np.ndarray]
    return NamedArray(*items) if is_tensor else tuple(items)


def _bytes(data: Any = b"", encoding: str = "latin1") -> bytes:
    return encode(data) if type(data) is str else bytes(memoryview(data))


def encode(text: Any, encoding: str = "latin1") -> Any:
    """Return the bytes that protocol 2 writes as text."""
    return text if type(text) is ArrayBytes else str.encode(text, "latin1")


def _data(expression: Any, names: Any) -> Any:
    if expression != "data":
        raise Malformed("it calls eval, which is not allowed")
    return dict.copy(names)["data"]


def _short(kind: Callable[..., Any]) -> Callable[..., Any]:
    """Return a constructor that takes a little text, or a few integers."""

    def build(*parts: Any) -> Any:
        sizes = (len(x) if type(x) is str else int.bit_length(x) // 4 for x in parts)
        if sum(sizes) > _LONGEST_TEXT:
            raise Malformed(f"a path or a number has more than {_LONGEST_TEXT} characters")
        return kind(*parts)

    return build


def _fraction(*parts: Any) -> fractions.Fraction:
    # Python 3.10 writes text, in which an exponent could ask for a number of any size.
    return fractions.Fraction(*map(int, parts[0].split("/") if len(parts) == 1 else parts))


def _datetime(kind: Any) -> Callable[..., Any]:
    # Python does not check the fields in a pickle's bytes, and `replace` does.
    return lambda *arguments: kind(*arguments).replace()


def _place(kind: type[places.Place]) -> Callable[[], Deferred]:
    def build(state: Any) -> places.Place:
        # The subclasses would ask for the GPU, which the machine that loads need not have.
        place = object.__new__(kind)
        places.Place.__init__(place, operator.index(state["_device"]))
        return place

    return lambda: Deferred(build)


def _native(pure: type[pathlib.PurePath], *parts: str) -> pathlib.PurePath:
    """Return a concrete path, or a pure one if it is another system's."""
    return pathlib.Path(*parts) if isinstance(pathlib.Path(), pure) else pure(*parts)


_CHECKED_CLASSES: dict[Any, Callable[..., Any]] = {
    **{kind: _scalar(kind) for kind in (bool, *_SCALARS)},
    bytearray: lambda *arguments: bytearray(_bytes(*arguments)),
    bytes: _bytes,
    complex: complex,
    frozenset: lambda items: frozenset(_listed(items)),
    int: operator.index,
    list: lambda: [],  # noqa: PIE807
    range: range,
    set: lambda items: set(_listed(items)),
    slice: slice,
    tuple: _tuple,
    collections.Counter: lambda counts: collections.Counter(dict.copy(counts)),
    collections.OrderedDict: lambda items=(): collections.OrderedDict(_listed(items)),
    collections.defaultdict: lambda factory=None: collections.defaultdict(factory),
    collections.deque: lambda items=(), limit=None: collections.deque(_listed(items), limit),
    **{kind: _datetime(kind) for kind in (datetime.date, datetime.datetime, datetime.time)},
    datetime.timedelta: datetime.timedelta,
    datetime.timezone: datetime.timezone,
    decimal.Decimal: _short(decimal.Decimal),
    fractions.Fraction: _short(_fraction),
    pathlib.PosixPath: _short(functools.partial(_native, pathlib.PurePosixPath)),
    pathlib.WindowsPath: _short(functools.partial(_native, pathlib.PureWindowsPath)),
    pathlib.PurePosixPath: _short(pathlib.PurePosixPath),
    pathlib.PureWindowsPath: _short(pathlib.PureWindowsPath),
    random.Random: lambda: Deferred(_python_random),
    types.SimpleNamespace: lambda: Deferred(
        lambda state: types.SimpleNamespace(**dict.copy(state)), holds_objects=True
    ),
    uuid.UUID: lambda: Deferred(lambda state: uuid.UUID(int=operator.index(state["int"]))),
    np.dtype: _dtype,
    np.ndarray: lambda *_: Deferred(_filled, holds_objects=True),
    GeneratorState: GeneratorState,
    as_dtype: _short(as_dtype),
    **{
        kind: _place(kind)
        for kind in (places.Place, places.CPUPlace, places.CUDAPlace, places.CUDAPinnedPlace)
    },
}
_CHECKED_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": encode,
    "builtins.eval": _data,
    "builtins.getattr": member,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "numpy.core.multiarray._reconstruct": lambda *_: Deferred(_filled, holds_objects=True),
    "numpy.core.multiarray.scalar": lambda dtype, data: _array(data, dtype, (), "C")[()],
}
# These may be values, such as a defaultdict's factory, but a pickle cannot call them.
_TYPES: list[Any] = [dict, float, str, np.bool_]

# What a name in a pickle stands for, and by its id, what runs when the pickle calls that.
GLOBALS: dict[str, Any] = {
    **{plain_name(x.__module__, x.__name__): x for x in [*_CHECKED_CLASSES, *_TYPES]},
    **_CHECKED_FUNCTIONS,
    "builtins.Ellipsis": ...,
    **dict.fromkeys(["numpy.bool", "numpy.bool_"], np.bool_),
}
CONSTRUCTORS = {id(kind): build for kind, build in _CHECKED_CLASSES.items()}
CONSTRUCTORS |= {id(function): function for function in _CHECKED_FUNCTIONS.values()}
