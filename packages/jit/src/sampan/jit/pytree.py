"""Splits nested lists, tuples, dicts and dataclasses into their tensors and everything else."""

from __future__ import annotations

import collections
import dataclasses
import functools
import gc
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from sampan.core import Tensor
from sampan.nn import Layer
from sampan.static import Variable

PLAIN = (type(None), bool, int, str, bytes, float, complex, range)
"""The types whose equal values are interchangeable."""

Structure = Any
"""A hashable nest: a tensor's position, a Leaf, or a type with its keys and its children."""


class Leaf:
    """Something that is not a tensor. Plain values compare by value, and others by identity."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        # The text tells 1 from 1.0 and 0.0 from -0.0, and makes NaN equal to itself.
        is_plain = isinstance(value, PLAIN) or (
            type(value).__module__ == "numpy" and not hasattr(value, "__len__")
        )
        self._key = (type(value), repr(value)) if is_plain else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Leaf) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def members(nest: Any) -> tuple[tuple[Any, ...] | None, Sequence[Any]] | None:
    """Return a container's keys, if it has any, and its items. Anything else gives None."""
    if isinstance(nest, (list, tuple)):
        is_rebuildable = isinstance(nest, list) or type(nest) is tuple or hasattr(nest, "_make")
        return (None, nest) if is_rebuildable else None
    if type(nest) in (dict, collections.OrderedDict):
        return tuple(nest), list(nest.values())
    is_record = isinstance(nest, SimpleNamespace) or dataclasses.is_dataclass(type(nest))
    if is_record and hasattr(nest, "__dict__") and not isinstance(nest, (Layer, dict)):
        items = list(vars(nest).values())
        # One without tensors, such as a configuration, keeps its identity.
        return (tuple(vars(nest)), items) if flatten(items)[1] else None
    return None


def assemble(kind: Any, keys: tuple[Any, ...] | None, items: list[Any]) -> Any:
    """Return a container of type ``kind``, undoing `members`."""
    if keys is None:
        return getattr(kind, "_make", kind)(items)
    if issubclass(kind, dict):
        return kind(zip(keys, items, strict=True))
    record = kind.__new__(kind)
    vars(record).update(zip(keys, items, strict=True))
    return record


def flatten(nest: Any) -> tuple[Structure, list[Tensor]]:
    """Return the structure of ``nest``, and each of its tensors once."""
    positions: dict[Tensor, int] = {}
    return _structure(nest, positions), list(positions)


def flatten_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Structure, list[Tensor]]:
    """Return ``flatten((args, kwargs))``, quickly if there are only distinct positional tensors."""
    if not kwargs and {*map(type, args)} == {Tensor} and len({*map(id, args)}) == len(args):
        return _positional_structure(len(args)), [*args]
    return flatten((args, kwargs))


@functools.cache
def _positional_structure(count: int) -> Structure:
    return tuple, None, ((tuple, None, tuple(range(count))), (dict, (), ()))


def _structure(nest: Any, positions: dict[Tensor, int]) -> Structure:
    if isinstance(nest, Tensor):
        return positions.setdefault(nest, len(positions))
    if (found := members(nest)) is None:
        return Leaf(nest)
    return type(nest), found[0], tuple([_structure(item, positions) for item in found[1]])


def rebuild(structure: Structure, tensors: Sequence[Any]) -> Any:
    """Return a nest of this structure that holds ``tensors``."""
    if type(structure) is int:
        return tensors[structure]
    if type(structure) is Leaf:
        return structure.value
    kind, keys, children = structure
    return assemble(kind, keys, [rebuild(child, tensors) for child in children])


def leaves(structure: Structure) -> Iterator[Any]:
    """Yield what a structure holds besides tensors."""
    if type(structure) is Leaf:
        yield structure.value
    elif type(structure) is not int:
        for child in structure[2]:
            yield from leaves(child)


def holds_variable(thing: Any, depth: int = 4) -> bool:
    """Return whether a traced tensor is in ``thing``, its attributes or its closure."""
    if isinstance(thing, Tensor) or depth == 0:
        return isinstance(thing, Variable)
    if isinstance(thing, (list, tuple, set)):
        return any(holds_variable(item, depth - 1) for item in thing)
    cells = gc.get_referents(*getattr(thing, "__closure__", None) or ())
    entries = thing if isinstance(thing, dict) else getattr(thing, "__dict__", None)
    items = [*entries.values(), *cells] if isinstance(entries, dict) else cells
    return holds_variable(items, depth)
