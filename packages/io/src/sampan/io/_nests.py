"""Walks what a pickle gave, into every kind of container that can hold a tensor."""

from __future__ import annotations

import collections
import copy
import enum
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.core import Tensor
from sampan.io._errors import MAX_NESTING, Malformed
from sampan.io._pickled import Elements, Saved, Unbuilt
from sampan.io._streams import Record

SCALARS = frozenset([type(None), bool, int, float, str, bytes])
_LEAVES = (Saved, Record, Tensor, enum.Enum, type, types.FunctionType, types.BuiltinFunctionType)


def _with_items(item: Any, visit: Callable[[Any], Any]) -> Any:
    """Return a container like ``item`` of its visited items, or ``item`` if it is none."""
    if type(item) in (list, tuple) and SCALARS.issuperset(map(type, item)):
        return item[:]
    if isinstance(item, tuple):
        items = [*map(visit, item)]
        return item if all(map(operator.is_, items, item)) else tuple.__new__(type(item), items)
    if isinstance(item, np.ndarray) and item.dtype.kind == "O":
        return np.fromiter(map(visit, item.flat), object).reshape(item.shape)
    if not isinstance(item, (dict, list, collections.deque)):
        return item
    new = copy.copy(item)
    if isinstance(new, dict):
        for key, value in item.items():  # type: ignore[union-attr]
            new[key] = visit(value)
    else:
        new.clear()
        new.extend(map(visit, item))
    return new


def _visit_attributes(item: Any, visit: Callable[[Any], Any]) -> None:
    if isinstance(attributes := getattr(item, "__dict__", None), dict):
        attributes.update({key: visit(value) for key, value in attributes.items()})
    for kind in type(item).__mro__:
        for slot in vars(kind).values() if "__slots__" in vars(kind) else ():
            if not isinstance(slot, types.MemberDescriptorType):
                continue
            try:
                value = slot.__get__(item)
            except AttributeError:  # It is empty, though a subclass's property may hide that.
                continue
            slot.__set__(item, visit(value))


def mapped(obj: Any, convert: Callable[[Any], Any]) -> Any:
    """Apply ``convert`` to the tensors and arrays, once to each however often it occurs.

    Containers are copied, and other objects are changed in place.
    """
    # The original stays here too, so that its id is not given to another object.
    done: dict[int, tuple[Any, Any]] = {}

    def visit(item: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise Malformed(f"it contains itself, or nests deeper than the limit of {MAX_NESTING}")
        if type(item) in SCALARS:
            return item
        if type(item) in (Unbuilt, Elements):
            raise Malformed("it has an array that is incomplete, or an object that contains itself")
        if id(item) not in done:
            if isinstance(item, _LEAVES) or (type(item) is np.ndarray and item.dtype.kind != "O"):
                new = convert(item)
            else:
                new = _with_items(item, lambda each: visit(each, depth + 1))
                _visit_attributes(new, lambda each: visit(each, depth + 1))
            done[id(item)] = item, new
        return done[id(item)][1]

    return visit(obj, 0)
