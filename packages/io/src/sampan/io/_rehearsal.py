"""Finds out whether an object will load again, before anything is written.

The object is pickled without its arrays' elements and read back, with stand-ins for any classes of
its own, so that none of their code runs.
"""

from __future__ import annotations

import collections
import io
import pickle
from collections.abc import Iterable
from typing import Any

import numpy as np

from sampan.core import DenseTensor, Tensor
from sampan.io._bytes import Reader
from sampan.io._errors import MAX_RANK, SYMPTOMS, Malformed
from sampan.io._nests import SCALARS, mapped
from sampan.io._pickled import reduced
from sampan.io._unpickling import Machine, by_name

_NO_ELEMENTS = np.empty(0, "float32")
_NESTS = (dict, collections.OrderedDict, list, tuple)
_USUAL_DEPTH = 8


def _is_numeric(item: Any) -> bool:
    if type(item) is np.ndarray:
        return item.dtype.kind in "biufc" and item.ndim <= MAX_RANK
    return isinstance(item, (Tensor, DenseTensor))


def _is_usual(obj: Any) -> bool:
    """Return whether this is a shallow nest of tensors and scalars, which always loads."""
    level = [obj]
    for _ in range(_USUAL_DEPTH):
        nests = {id(x): x for x in level if type(x) not in SCALARS and not _is_numeric(x)}
        level = []
        for nest in nests.values():
            is_dict = isinstance(nest, dict)
            if type(nest) not in _NESTS or (is_dict and not {*map(type, nest)} <= SCALARS):
                return False
            level.extend(nest.values() if is_dict else nest)
    return not level


class _Outliner(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, (Tensor, DenseTensor)):
            return tuple, (("", _NO_ELEMENTS),)
        if hasattr(obj, "set_state_dict") and not isinstance(obj, type):
            raise ValueError(f"save: a {type(obj).__name__} cannot be saved. Save its state_dict.")
        if type(obj) is np.ndarray and not obj.dtype.hasobject:
            dtype = "uint16" if obj.dtype.name == "bfloat16" else obj.dtype
            return np.empty([0] * obj.ndim, dtype).__reduce__()
        return reduced(obj)


class _StandIn(dict[Any, Any]):
    """Takes whatever a pickle gives an instance, and keeps it where `mapped` looks."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__

    def __new__(cls, *arguments: Any) -> Any:
        self = super().__new__(cls)
        self["arguments"] = arguments
        return self

    def __init__(self, *arguments: Any) -> None:
        pass

    def __copy__(self) -> Any:
        return _StandIn()

    def __setstate__(self, state: Any) -> None:
        self["state"] = state

    def extend(self, items: list[Any]) -> None:
        self[len(self)] = items


class _Rehearsal(Machine):
    def _unknown(self, path: str) -> Any:
        if path == "builtins.getattr":
            raise Malformed("it holds a method, or an object that only a method can build")
        return self.allowed.setdefault(path, _StandIn)


def classes_needed(obj: Any, protocol: int, allowed: Iterable[type]) -> list[str]:
    """Return what else `load` must be allowed for ``obj``. Raise if nothing would be enough."""
    if _is_usual(obj):
        return []
    _Outliner(outline := io.BytesIO(), protocol).dump(obj)
    outline.seek(0)
    machine = _Rehearsal(Reader(outline))
    try:
        mapped(machine.run(), lambda leaf: leaf)
    except (Malformed, *SYMPTOMS) as error:
        raise ValueError(
            f"save: nothing was written, since this {type(obj).__name__} could not be loaded "
            f"again: {error}. Convert that part to tensors, plain arrays, lists or dicts."
        ) from None
    return sorted(machine.allowed.keys() - by_name(allowed).keys())
