"""Makes a graph that is right whether or not a size that `squeeze` meets is 1.

Later ops have their axes fixed for one rank. So the function is traced for each case, and a branch
on the inputs' sizes picks one.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sampan.core import Tensor, ops
from sampan.core.inference import broadcast_shapes
from sampan.core.ops.sizes import size_of
from sampan.core.symbolic import Dim, is_known, symbols_in
from sampan.jit._nests import flatten, rebuild
from sampan.static.control import cond
from sampan.static.ranks import Ranks

_Result = TypeVar("_Result")
_Axes = tuple[tuple[int, int], ...]
"""The axes that broadcast to one size, each with the position of its tensor among the inputs."""

# Each doubles the size of the graph.
_MOST_SPLITS = 3


class Variants:
    """Calls a function once for each answer to whether each of ``splits`` has size 1."""

    def __init__(self, splits: Sequence[_Axes] = ()) -> None:
        self.splits = splits
        self.wanted: list[_Axes] = []
        """The further splits that the calls have shown a need for."""

    def __call__(self, ranks: Ranks, function: Callable[..., Any], given: Any) -> Any:
        """Return what ``function`` gives for a pair of positional and keyword arguments."""
        self._ranks, self._function, self._given = ranks, function, given
        structure, results = flatten(self._split(self.splits, flatten(given)[1]))
        return rebuild(structure, list(map(ranks.as_output, results)))

    def _call(self, inputs: list[Tensor]) -> Any:
        args, kwargs = rebuild(flatten(self._given)[0], inputs) if self.splits else self._given
        sizes = self._ranks.relied_on = list[Dim]()
        returned = self._function(*args, **kwargs)
        places = {n: (at, axis) for at, x in enumerate(inputs) for axis, n in enumerate(x._dims)}
        for size in sizes:
            parts = symbols_in(size)
            if parts <= places.keys() and [size] == broadcast_shapes(*([n] for n in parts)):
                self.wanted.append(tuple(sorted(places[n] for n in parts)))
        return returned

    def _split(self, splits: Sequence[_Axes], inputs: list[Tensor]) -> Any:
        if not splits:
            return self._call(inputs)
        (axes, *rest), ranks = splits, self._ranks
        size = broadcast_shapes(*([inputs[at]._dims[axis]] for at, axis in axes))[0]
        if is_known(size) or size in ranks.not_one:
            return self._split(rest, inputs)
        # For each result: its shape where the size is not 1, and the axes that it may lack.
        shapes: list[tuple[Dim, ...]] = []
        doubts: list[set[int]] = []

        def if_not_one() -> Any:
            ranks.not_one.add(size)
            structure, results = flatten(self._split(rest, inputs))
            ranks.not_one.remove(size)
            whole = list(map(ranks.undoubted, results))
            shapes.extend(x._dims for x, _ in whole)
            doubts.extend(set(lacking) for _, lacking in whole)
            return rebuild(structure, [x for x, _ in whole])

        def if_one() -> Any:
            single = list(inputs)
            for at, axis in axes:
                single[at] = _with_size_one(single[at], axis)
            structure, results = flatten(self._split(rest, single))
            padded = []
            for result, shape, lacking in zip(results, shapes, doubts, strict=True):
                x, own = ranks.undoubted(result)
                added = _spare_axes(shape, size, len(shape) - x.ndim)
                others = [axis for axis in range(len(shape)) if axis not in added]
                lacking.update(added, (others[axis] for axis in own))
                padded.append(ops.unsqueeze(x, added))
            return rebuild(structure, padded)

        differs = ops.stack([size_of(inputs[at], axis) != 1 for at, axis in axes]).any()
        structure, results = flatten(cond(differs, if_not_one, if_one))
        pairs = zip(results, doubts, strict=True)
        return rebuild(structure, [ranks.doubting(x, sorted(a)) if a else x for x, a in pairs])


def _with_size_one(x: Tensor, axis: int) -> Tensor:
    """The slice keeps the branch valid for a reader that checks it at any size."""
    return ops.slice(x, [axis], [0], [1]).expand([1 if at == axis else -1 for at in range(x.ndim)])


def _spare_axes(shape: Sequence[Dim], size: Dim, count: int) -> list[int]:
    """Return ``count`` axes of ``shape`` that are not 1, so that a last squeeze tells the cases."""
    own = [axis for axis, n in enumerate(shape) if n == size]
    known = [axis for axis, n in enumerate(shape) if is_known(n) and n != 1]
    if not 0 <= count <= len(own + known):
        raise ValueError("squeeze: a result's rank depends on a size in a way that no file holds.")
    return sorted((own + known)[:count])


def trace_variants(trace: Callable[[Variants], _Result]) -> _Result:
    """Return what ``trace`` gives with the splits that the function needs and can be traced for.

    Where there is no split, a run that breaks what `sampan.static.ranks` assumed raises.
    """
    best = trace(variants := Variants())
    tried = set[_Axes]()
    while len(variants.splits) < _MOST_SPLITS:
        if (axes := next(itertools.filterfalse(tried.__contains__, variants.wanted), None)) is None:
            break
        tried.add(axes)
        wider = Variants([*variants.splits, axes])
        try:
            best, variants = trace(wider), wider
        except Exception:
            continue  # The function is not written for the other case.
    return best
