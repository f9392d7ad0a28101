"""Nests of lists, tuples and dicts. A dict's leaves are in the order of its keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

__all__ = [
    "assert_same_structure",
    "convert_to_list",
    "flatten",
    "is_sequence",
    "map_structure",
    "pack_sequence_as",
    "to_sequence",
]


def is_sequence(seq: Any) -> bool:
    """Return whether this is a nest, and not a leaf."""
    return isinstance(seq, (dict, Sequence)) and not isinstance(seq, str)


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """Return ``n`` numbers, given those or one for all."""
    items = [value] * n if isinstance(value, dtype) else value
    if not isinstance(items, (list, tuple)) or len(items) != n:
        raise ValueError(f"{name} is {value!r}, but must be one {dtype.__name__} or a list of {n}.")
    return list(items)


def to_sequence(nest: Any) -> Any:
    """Return a nest as it is, and a leaf in a list."""
    return nest if is_sequence(nest) else [nest]


def _children(nest: Any) -> list[Any]:
    return [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else list(nest)


def flatten(nest: Any) -> list[Any]:
    """Return the leaves."""
    return [x for child in _children(nest) for x in flatten(child)] if is_sequence(nest) else [nest]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """Return a nest like ``structure`` with other leaves."""
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"pack_sequence_as: got {len(flat_sequence)} items for {count} leaves.")
    leaves = iter(flat_sequence)

    def pack(nest: Any) -> Any:
        if not is_sequence(nest):
            return next(leaves)
        children = list(map(pack, _children(nest)))
        if isinstance(nest, dict):
            by_key = dict(zip(sorted(nest), children, strict=True))
            return type(nest)((key, by_key[key]) for key in nest)
        return getattr(nest, "_make", type(nest))(children)

    return pack(structure)


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """Apply ``func`` to the matching leaves, and nest the results like the first nest."""
    results = [func(*leaves) for leaves in zip(*map(flatten, structure), strict=True)]
    return pack_sequence_as(structure[0], results)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless two nests have the same branches."""
    pair = nest1, nest2
    if not any(map(is_sequence, pair)):
        return
    if all(map(is_sequence, pair)) and check_types and type(nest1) is not type(nest2):
        raise TypeError(f"The nests differ: {type(nest1).__name__} and {type(nest2).__name__}.")
    keys = [
        is_sequence(nest) and (sorted(nest) if isinstance(nest, dict) else range(len(nest)))
        for nest in pair
    ]
    if keys[0] != keys[1]:
        raise ValueError(f"The nests differ: {nest1!r:.200} and {nest2!r:.200}.")
    for first, second in zip(*map(_children, pair), strict=True):
        assert_same_structure(first, second, check_types)
