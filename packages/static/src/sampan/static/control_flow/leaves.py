"""The leaves of the pytrees that branches return and loops carry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from sampan.core import Tensor, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.pytree import KeyPath, tree_leaves_with_path, tree_map
from sampan.static.ir.builder import GraphBuilder

__all__ = ["are_same", "as_operand", "matching_leaves", "show"]


def show(tree: Any) -> str:
    """Return the structure as an error message gives it."""

    class Text(str):
        __repr__ = str.__str__

    def describe(leaf: Any) -> Text:
        is_tensor = isinstance(leaf, Tensor)
        return Text(f"{leaf.dtype.label}{leaf.shape}" if is_tensor else f"{leaf!r:.40}")

    return repr(tree_map(describe, tree))


def matching_leaves(caller: str, trees: Mapping[str, Any]) -> dict[KeyPath, list[Any]]:
    """Return for each path the leaf of every tree. The keys say where the trees came from."""
    found = {source: tree_leaves_with_path(tree) for source, tree in trees.items()}
    first, *others = trees
    for other in others:
        if found[other].keys() != found[first].keys():
            raise ValueError(
                f"{caller}: {first} gives {show(trees[first])} and {other} gives "
                f"{show(trees[other])}, but their structures must be equal."
            )
    return {path: [each[path] for each in found.values()] for path in found[first]}


def are_same(a: Any, b: Any) -> bool:
    """Return whether two leaves are one object, or equal numbers or strings."""
    return a is b or (type(a) is type(b) and isinstance(a, (int, float, str)) and a == b)


def as_operand(builder: GraphBuilder, leaf: Any, partner: Any = None) -> Any:
    """Return a number or a NumPy array as a constant, and any other leaf as it is.

    A number takes the rank of ``partner``, and its dtype too if that loses nothing.
    """
    if not isinstance(leaf, (int, float, complex, np.number, np.bool_, np.ndarray)):
        return leaf
    with using_mode(None):
        tensor = to_tensor(leaf)
        if isinstance(partner, Tensor) and not isinstance(leaf, np.ndarray):
            if tensor.dtype.kind <= partner.dtype.kind:
                tensor = to_tensor(leaf, partner.dtype)
            if all(size == 1 for size in partner.shape):
                tensor = tensor.reshape(partner.shape)
    return builder.constant(tensor)
