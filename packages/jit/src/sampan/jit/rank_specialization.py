"""Makes a graph that is right whether or not a size that `squeeze` meets is 1.

Later ops have their axes fixed for one rank. So the function is traced for each case, and a branch
on the inputs' sizes picks one.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import broadcast_shapes
from sampan.core.ops.sizes import size_of
from sampan.core.pytree import TreeDef, flatten, unflatten
from sampan.core.symbolic import Dim, is_known, symbols_in
from sampan.static.control_flow import case
from sampan.static.ir.squeeze import RankTracker

_Result = TypeVar("_Result")
_Axes = tuple[tuple[int, int], ...]
"""The axes that broadcast to one size, each with the position of its tensor among the inputs."""

# Each doubles the size of the graph.
_MAX_SPLITS = 3


class RankSpecializer:
    """Calls a function once for each answer to whether each of ``splits`` has size 1."""

    def __init__(self, splits: Sequence[_Axes] = ()) -> None:
        self.splits = splits
        self.wanted: list[_Axes] = []
        """The further splits that the calls have shown a need for."""

    def __call__(self, ranks: RankTracker, function: Callable[..., Any], given: Any) -> Any:
        """Return what ``function`` gives for a pair of positional and keyword arguments."""
        self._ranks, self._function = ranks, function
        returned = self._branch(*flatten(given)) if self.splits else self._call(given)
        treedef, results = flatten(returned)
        outputs = list(map(ranks.as_output, results))
        is_same = all(map(operator.is_, outputs, results))
        return returned if is_same else unflatten(treedef, outputs)

    def _call(self, given: Any) -> Any:
        inputs = flatten(given)[1]
        places = {n: (at, axis) for at, x in enumerate(inputs) for axis, n in enumerate(x._dims)}
        sizes = self._ranks.relied_on = list[Dim]()
        returned = self._function(*given[0], **given[1])
        for size in sizes:
            parts = symbols_in(size)
            if parts and parts <= places.keys() and size == _broadcast(parts):
                self.wanted.append(tuple(sorted(places[n] for n in parts)))
        return returned

    def _branch(self, arguments: TreeDef, inputs: list[Tensor]) -> Any:
        """Record every case. A result of a lower rank gets axes of 1, for a last squeeze."""
        ranks, cases = self._ranks, list[list[_Padded]]()
        sizes = [_broadcast(inputs[at]._dims[axis] for at, axis in axes) for axes in self.splits]

        def record(are_one: Sequence[bool]) -> Any:
            ones, single = set(itertools.compress(sizes, are_one)), list(inputs)
            for at, axis in itertools.chain(*itertools.compress(self.splits, are_one)):
                single[at] = _with_size_one(single[at], axis)
            ranks.not_one = set(sizes) - ones
            treedef, results = flatten(self._call(unflatten(arguments, single)))
            widest = [each.tensor._dims for each in cases[0]] if cases else [None] * len(results)
            pairs = zip(results, widest, strict=True)
            cases.append([_padded(ranks, x, shape, ones) for x, shape in pairs])
            return unflatten(treedef, [each.tensor for each in cases[-1]])

        is_one = [
            ops.stack([size_of(inputs[at], axis) == 1 for at, axis in axes]).all()
            for axes in self.splits
        ]

        def holds(are_one: Sequence[bool]) -> Tensor:
            return ops.stack(
                [x if one else ~x for x, one in zip(is_one, are_one, strict=True)]
            ).all()

        *answers, last = itertools.product((False, True), repeat=len(sizes))
        pairs = [(holds(each), functools.partial(record, each)) for each in answers]
        treedef, results = flatten(case(pairs, functools.partial(record, last)))
        for at, options in enumerate(zip(*cases, strict=True)):
            spare = set().union(*(each.spare for each in options))
            if not all(spare <= each.spare | each.wide for each in options):
                raise ValueError("squeeze: no one squeeze gives a result its rank in every case.")
            results[at] = ranks.mark_ambiguous(results[at], sorted(spare)) if spare else results[at]
        return unflatten(treedef, results)


class _Padded(NamedTuple):
    """A result, with the axes that go if they are 1, and those that are sure not to be."""

    tensor: Tensor
    spare: set[int]
    wide: set[int]


def _broadcast(sizes: Iterable[Dim]) -> Any:
    return broadcast_shapes(*([size] for size in sizes))[0]


def _padded(
    ranks: RankTracker, result: Tensor, widest: Sequence[Dim] | None, ones: set[Dim]
) -> _Padded:
    """Give a result the rank of ``widest``, its shape in the case where no size is 1."""

    def wide(shape: Sequence[Dim]) -> list[int]:
        return [a for a, n in enumerate(shape) if (n != 1 if is_known(n) else n in ranks.not_one)]

    x, own = ranks.with_all_axes(result)
    shape = x._dims if widest is None else widest
    places = [axis for axis, size in enumerate(shape) if size in ones] + wide(shape)
    added = sorted(places[: max(len(shape) - x.ndim, 0)])
    x = ops.unsqueeze(x, added)
    others = [axis for axis in range(x.ndim) if axis not in added]
    return _Padded(x, {*added, *(others[axis] for axis in own)}, set(wide(x._dims)))


def _with_size_one(x: Tensor, axis: int) -> Tensor:
    """The slice keeps the branch valid for a reader that checks it at any size."""
    return ops.slice(x, [axis], [0], [1]).expand([1 if at == axis else -1 for at in range(x.ndim)])


def trace_for_all_ranks(trace: Callable[[RankSpecializer], _Result]) -> _Result:
    """Return what ``trace`` gives with the splits that the function needs and can be traced for.

    Where there is no split, a run that breaks what `sampan.static.ir.squeeze` assumed raises.
    """
    best = trace(specializer := RankSpecializer())
    tried = set[tuple[int, int]]()
    while len(specializer.splits) < _MAX_SPLITS:
        if (axes := next(filter(tried.isdisjoint, specializer.wanted), None)) is None:
            break
        tried.update(axes)
        wider = RankSpecializer([*specializer.splits, axes])
        try:
            best, specializer = trace(wider), wider
        except Exception:
            continue  # The function is not written for the other case.
    return best
