"""Pytrees: lists, tuples, dicts and dataclasses, nested to any depth.

The ``tree_`` functions visit every leaf. `flatten` sets the tensors apart from all else, in a form
that can be hashed and from which `unflatten` builds an equal tree.
"""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from sampan.core.tensor import Tensor

__all__ = [
    "PLAIN",
    "KeyPath",
    "Static",
    "TreeDef",
    "children",
    "flatten",
    "make_node",
    "static_leaves",
    "tree_leaves",
    "tree_leaves_with_path",
    "tree_map",
    "tree_map_with_path",
    "tree_replace_leaves",
    "unflatten",
]

PLAIN = (type(None), bool, int, str, bytes, float, complex, range)
"""The types whose equal values are interchangeable."""

TreeDef = Any
"""A hashable tree: a tensor's position, a Static, or a type with its keys and its children."""

_Keys = tuple[Any, ...] | None


class KeyPath(tuple[Any, ...]):
    """The keys and positions that lead to a leaf. Its text is such as ``[0]['boxes']``."""

    def __str__(self) -> str:
        return "".join(f"[{key!r}]" for key in self)


class Static:
    """A leaf that is not a tensor. Plain values compare by value, and others by identity."""

    __slots__ = ("_key", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        # The text tells 1 from 1.0 and 0.0 from -0.0, and makes NaN equal to itself.
        is_plain = isinstance(value, PLAIN) or (
            type(value).__module__ == "numpy" and not hasattr(value, "__len__")
        )
        self._key = (type(value), repr(value)) if is_plain else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


class _Attribute(NamedTuple):
    """The key of something that a subclass of dict holds besides its items."""

    name: str


def _node(tree: Any) -> tuple[type, _Keys, Sequence[Any]] | None:
    """Return a container's type, keys and items. A subclass that may be odd counts as its base."""
    kind = type(tree)
    if isinstance(tree, Tensor):
        return None
    if isinstance(tree, (list, tuple)):
        return kind if isinstance(tree, list) or hasattr(tree, "_make") else tuple, None, tree
    if isinstance(tree, dict):
        return kind if kind is OrderedDict else dict, tuple(tree), list(tree.values())
    is_record = isinstance(tree, SimpleNamespace) or dataclasses.is_dataclass(kind)
    # A callable one is a layer or the like, which is more than its fields.
    if is_record and hasattr(tree, "__dict__") and not callable(tree):
        return kind, tuple(vars(tree)), list(vars(tree).values())
    return None


def children(tree: Any) -> tuple[_Keys, Sequence[Any]] | None:
    """Return a container's keys, if it has any, and items, if `make_node` can make its equal.

    A record or a subclass of dict without tensors, such as a configuration, keeps its identity and
    so gives None, as a leaf does.
    """
    if (node := _node(tree)) is None:
        return None
    kind, keys, items = node
    if keys is None or type(tree) in (dict, OrderedDict):
        return (keys, items) if kind is type(tree) else None
    if not flatten(items)[1] or not hasattr(tree, "__dict__") or hasattr(tree, "default_factory"):
        return None
    held = vars(tree) if isinstance(tree, dict) and vars(tree) is not tree else {}
    return (*keys, *map(_Attribute, held)), [*items, *held.values()]


def make_node(kind: Any, keys: _Keys, items: list[Any]) -> Any:
    """Return a container of type ``kind``, undoing `children`. No constructor of a user's runs."""
    if keys is None:
        return getattr(kind, "_make", kind)(items)
    pairs = zip(keys, items, strict=True)
    if kind is dict or kind is OrderedDict:
        return kind(pairs)
    node = kind.__new__(kind)
    base: Any = OrderedDict if issubclass(kind, OrderedDict) else dict
    for key, item in pairs:
        if isinstance(node, dict) and type(key) is not _Attribute:
            base.__setitem__(node, key, item)
        else:
            vars(node)[getattr(key, "name", key)] = item
    return node


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Return a tree like the first, of what ``function`` gives for the trees' matching leaves."""
    if (node := _node(tree)) is None:
        return function(tree, *others)
    kind, keys, items = node
    if keys is not None:
        tables = others if isinstance(tree, dict) else map(vars, others)
        others = tuple([table[key] for key in keys] for table in tables)
    rows = zip(items, *others, strict=True)
    return make_node(kind, keys, [tree_map(function, *row) for row in rows])


def tree_map_with_path(
    function: Callable[[KeyPath, Any], Any], tree: Any, start: Sequence[Any] = ()
) -> Any:
    """Like `tree_map` of one tree, with each leaf's path before it."""
    if (node := _node(tree)) is None:
        return function(KeyPath(start), tree)
    kind, keys, items = node
    pairs = zip(keys or range(len(items)), items, strict=True)
    return make_node(kind, keys, [tree_map_with_path(function, x, (*start, k)) for k, x in pairs])


def tree_leaves(tree: Any) -> list[Any]:
    """Return the leaves in order."""
    node = _node(tree)
    return [tree] if node is None else [leaf for item in node[2] for leaf in tree_leaves(item)]


def tree_leaves_with_path(tree: Any) -> dict[KeyPath, Any]:
    """Return the leaves by their paths."""
    found: dict[KeyPath, Any] = {}
    tree_map_with_path(found.__setitem__, tree)
    return found


def tree_replace_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    """Return a tree like this one, which takes its leaves in order from ``leaves``."""
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), tree)


def flatten(tree: Any) -> tuple[TreeDef, list[Tensor]]:
    """Return the structure of ``tree``, and each of its tensors once."""
    positions: dict[Tensor, int] = {}
    return _treedef(tree, positions), list(positions)


def _treedef(tree: Any, positions: dict[Tensor, int]) -> TreeDef:
    if isinstance(tree, Tensor):
        return positions.setdefault(tree, len(positions))
    if (found := children(tree)) is None:
        return Static(tree)
    return type(tree), found[0], tuple([_treedef(item, positions) for item in found[1]])


def unflatten(treedef: TreeDef, tensors: Sequence[Any]) -> Any:
    """Return a tree of this structure that holds ``tensors``."""
    if type(treedef) is int:
        return tensors[treedef]
    if type(treedef) is Static:
        return treedef.value
    kind, keys, parts = treedef
    return make_node(kind, keys, [unflatten(part, tensors) for part in parts])


def static_leaves(treedef: TreeDef) -> Iterator[Any]:
    """Yield what a structure holds besides tensors."""
    if type(treedef) is Static:
        yield treedef.value
    elif type(treedef) is not int:
        for part in treedef[2]:
            yield from static_leaves(part)
