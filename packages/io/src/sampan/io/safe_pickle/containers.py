"""Walks what a pickle gave, into every kind of container that can hold a tensor."""

from __future__ import annotations

import collections
import enum
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from sampan.core import Tensor
from sampan.io.errors import MAX_NESTING, Malformed
from sampan.io.safe_pickle.constructors import ArrayBytes, Deferred, NamedArray
from sampan.io.tensor_stream import Record

SCALARS = frozenset([type(None), bool, int, float, str, bytes])
_LEAVES = (
    NamedArray,
    Record,
    Tensor,
    enum.Enum,
    type,
    types.FunctionType,
    types.BuiltinFunctionType,
)


_Visit = Callable[[Any], Any]


def _with_items(item: Any, visit: _Visit) -> Any:
    """Visit a container's items, by its base's methods and never by those of a subclass."""
    if type(item) in (list, tuple) and SCALARS.issuperset(map(type, item)):
        return item
    if isinstance(item, tuple):
        items = [*map(visit, item)]
        return item if all(map(operator.is_, items, item)) else tuple.__new__(type(item), items)
    if isinstance(item, np.ndarray) and item.dtype.kind == "O":
        return np.fromiter(map(visit, item.flat), object).reshape(item.shape)
    if isinstance(item, dict):
        dict.update(item, {key: visit(value) for key, value in dict.items(item)})
    elif isinstance(item, (list, collections.deque)):
        base: Any = list if isinstance(item, list) else collections.deque
        items = [*map(visit, base.__iter__(item))]
        base.clear(item)
        base.extend(item, items)
    return item


def _visit_attributes(item: Any, visit: _Visit) -> None:
    if type(item).__dictoffset__ and (attributes := vars(item)) is not item:
        # NumPy looks for these on the instance, and would call them or follow their addresses.
        if attributes.keys() & {"__array__", "__array_interface__", "__array_struct__"}:
            raise Malformed(f"a {type(item).__name__} poses as an array")
        _with_items(attributes, visit)
    for kind in type(item).__mro__:
        for slot in vars(kind).values() if "__slots__" in vars(kind) else ():
            if not isinstance(slot, types.MemberDescriptorType):
                continue
            try:
                value = slot.__get__(item)
            except AttributeError:  # It is empty, though a subclass's property may hide that.
                continue
            slot.__set__(item, visit(value))


def map_leaves(obj: Any, convert: _Visit) -> Any:
    """Apply ``convert`` to the tensors and arrays, once to each however often it occurs.

    What can be changed is changed in place. An attribute may lead back to its owner, as a node's
    parent does, but a container must not be among its own items.
    """
    # The original stays here too, so that its id is not given to another object.
    done: dict[int, tuple[Any, Any]] = {}

    def visit(item: Any, depth: int, containers: tuple[int, ...]) -> Any:
        if depth > MAX_NESTING or id(item) in containers:
            raise Malformed(f"it contains itself, or nests deeper than the limit of {MAX_NESTING}")
        if type(item) in SCALARS:
            return item
        if type(item) in (Deferred, ArrayBytes):
            raise Malformed("it has an array that is incomplete, or an object that contains itself")
        if id(item) in done:
            return done[id(item)][1]
        if isinstance(item, _LEAVES) or (type(item) is np.ndarray and item.dtype.kind != "O"):
            new = convert(item)
        else:
            if not isinstance(item, (tuple, np.ndarray)):
                done[id(item)] = item, item
            inner = (*containers, id(item))
            new = _with_items(item, lambda each: visit(each, depth + 1, inner))
            done[id(item)] = item, new
            _visit_attributes(new, lambda each: visit(each, depth + 1, ()))
        done[id(item)] = item, new
        return new

    return visit(obj, 0, ())
