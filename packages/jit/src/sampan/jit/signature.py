"""Matches a call's arguments with an ``input_spec``."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from sampan.core import Tensor, to_tensor
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.pytree import TreeDef, children, flatten, make_node, static_leaves
from sampan.static import InputSpec, Variable
from sampan.static.ir.graph import Value


def _map(function: Callable[[Any], Any], tree: Any) -> Any:
    if (found := children(tree)) is None:
        return function(tree)
    return make_node(type(tree), found[0], [_map(function, item) for item in found[1]])


def as_specs(input_spec: Any) -> list[Any] | None:
    """Return a user's ``input_spec``, with any example tensors described."""
    if input_spec is None:
        return None
    if not isinstance(input_spec, (list, tuple)):
        raise TypeError(f"to_static: input_spec must be a list or a tuple, not {input_spec!r}.")
    return [
        _map(lambda x: InputSpec.from_tensor(x) if isinstance(x, Tensor) else x, s)
        for s in input_spec
    ]


def with_tensors(tree: Any) -> Any:
    """Return ``tree`` with tensors in place of NumPy arrays."""
    return _map(lambda x: to_tensor(x) if isinstance(x, np.ndarray) else x, tree)


def has_arrays(treedef: TreeDef) -> bool:
    """Return whether a structure holds a NumPy array."""
    return any(isinstance(leaf, np.ndarray) for leaf in static_leaves(treedef))


def positional_names(function: Callable[..., Any]) -> list[str]:
    """Return the names of the parameters that can be passed by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]


def _named(names: Sequence[str], args: Sequence[Any]) -> list[tuple[str, Any]]:
    return [(names[at] if at < len(names) else f"arg_{at}", x) for at, x in enumerate(args)]


def _match(name: str, spec: Any, given: Any) -> Iterator[tuple[Tensor, list[int]]]:
    if isinstance(spec, InputSpec):
        if not isinstance(given, Tensor):
            _reject(f"{name} is a {type(given).__name__}, but must be a tensor like {spec}")
        # As in Paddle, a tensor of another dtype or shape gets a trace of its own.
        if given.ndim == len(spec.shape):
            yield given, [axis for axis, size in enumerate(spec.shape) if size == UNKNOWN]
    elif isinstance(spec, dict) and isinstance(given, dict):
        for key in spec.keys() & given.keys():
            yield from _match(f"{name}[{key!r}]", spec[key], given[key])
    elif isinstance(spec, (list, tuple)) and isinstance(given, (list, tuple)):
        for at, pair in enumerate(zip(spec, given, strict=False)):
            yield from _match(f"{name}[{at}]", *pair)
    elif any(isinstance(leaf, InputSpec) for leaf in static_leaves(flatten(spec)[0])):
        _reject(f"{name} is a {type(given).__name__}, but input_spec has a {type(spec).__name__}")


def _reject(mismatch: str) -> NoReturn:
    raise ValueError(f"to_static: {mismatch}.")


def match(
    names: Sequence[str], specs: list[Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[Tensor, list[int]]:
    """Return each tensor's axes that the specs leave dynamic, or raise if the structures differ.

    An argument that is omitted or None fits.
    """
    given = {**dict(_named(names, args)), **kwargs} if specs else {}
    present = [(name, spec) for name, spec in _named(names, specs) if given.get(name) is not None]
    return dict(pair for name, spec in present for pair in _match(name, spec, given[name]))


def tensor_names(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> dict[Tensor, str]:
    """Name each tensor as Paddle does: by its parameter or key, and its positions in lists."""
    names: dict[Tensor, str] = {}

    def visit(name: str, tree: Any) -> None:
        if isinstance(tree, Tensor):
            names.setdefault(tree, name)
        keys, items = children(tree) or (None, ())
        for at, item in enumerate(items):
            visit(f"{name}_{at}" if keys is None else str(keys[at]), item)

    for name, argument in [*_named(positional_names(function), args), *kwargs.items()]:
        visit(name, argument)
    return names


def placeholders(specs: list[Any]) -> tuple[Any, ...]:
    """Return arguments that have the specs' shapes, unknown sizes included, and no values."""

    def declare(spec: Any) -> Any:
        if not isinstance(spec, InputSpec):
            return spec
        stops = spec.stop_gradient or not spec.dtype.is_differentiable
        return Variable(Value(spec.name or "", Spec(spec.shape, spec.dtype), stop_gradient=stops))

    return tuple(_map(declare, specs))


def with_omitted(specs: Any, whole: Any) -> Any:
    """Return ``specs`` with the entries of dicts that only the specs in ``whole`` have."""
    if isinstance(specs, dict) and isinstance(whole, dict):
        return whole | {key: with_omitted(spec, whole.get(key)) for key, spec in specs.items()}
    if isinstance(specs, list) and isinstance(whole, list):
        return [*map(with_omitted, specs, whole), *specs[len(whole) :]]
    return specs


def spec_names(specs: Any) -> set[str]:
    """Return the names of the specs in a pytree, and the keys under which they lie."""
    keys, items = children(specs) or ((), ())
    own = [specs.name] if isinstance(specs, InputSpec) and specs.name else keys or ()
    return {*map(str, own), *(name for item in items for name in spec_names(item))}


def flatten_call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[TreeDef, list[Tensor]]:
    """Return ``flatten((args, kwargs))``, quickly if there are only distinct positional tensors."""
    if not kwargs and {*map(type, args)} == {Tensor} and len({*map(id, args)}) == len(args):
        return _positional_treedef(len(args)), [*args]
    return flatten((args, kwargs))


@functools.cache
def _positional_treedef(count: int) -> TreeDef:
    return tuple, None, ((tuple, None, tuple(range(count))), (dict, (), ()))
