"""What a graph, whose ranks are fixed, does when `squeeze` meets a size that only a run can tell.

It assumes that an axis that is named goes, and that any other stays. The result's rank is then
ambiguous. An op that gives the same numbers either way propagates the ambiguity, and any other
relies on the assumption, so a run that breaks it raises. A model's outputs get their true rank at
the very end.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import Array, Op, Parameter, Xp, op
from sampan.core.dispatch.shape_inference import Spec, dims_match
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.matmul import activated_linear_op, linear_op
from sampan.core.ops.shape import remove_axes, reshape_like, reshape_op
from sampan.core.symbolic import Dim, is_known
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable

__all__ = ["RankTracker"]


def _infer_unsqueezed(x: Spec, axes: Sequence[int]) -> Spec:
    for axis in axes:
        if x.shape[axis] == 1:
            raise ValueError(
                f"axis {axis} of shape {x.shape} has size 1, so squeeze() would have removed it. "
                "But its size was unknown when the graph was built, and later ops count on it. "
                "Name the axes to remove."
            )
    return x


@op(infer=_infer_unsqueezed)
def not_squeezed(xp: Xp, x: Array, axes: tuple[int, ...]) -> Array:
    """Return ``x``, whose ``axes`` must not have size 1."""
    return x


def _infer_squeeze_last(x: Spec, axes: frozenset[int], is_assumed: bool) -> Spec:
    gone = [a for a in axes if x.shape[a] == 1 or (is_assumed and not is_known(x.shape[a]))]
    return Spec([size for axis, size in enumerate(x.shape) if axis not in gone], x.dtype)


# The set makes passes leave the call alone, as they do any whose attribute is an object.
@op(infer=_infer_squeeze_last)
def squeeze_output(xp: Xp, x: Array, axes: frozenset[int], is_assumed: bool) -> Array:
    """Remove those of ``axes`` that have size 1. The rank may differ from run to run.

    So no op may read the result. ``is_assumed`` says whether its spec lacks the unknown axes.
    """
    return x.squeeze(tuple([axis for axis in axes if x.shape[axis] == 1]))


@not_squeezed.gradient("x")
@squeeze_output.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return reshape_like(grad, like_x)


class _Ambiguity(NamedTuple):
    """Axes that may or may not be there. They are a Value's own, unless it lacks them."""

    axes: tuple[int, ...]
    removed_from: Value | None = None


class RankTracker:
    """The Values of one builder whose rank is ambiguous."""

    def __init__(self) -> None:
        self._ambiguous = weakref.WeakKeyDictionary[Value, _Ambiguity]()
        self._fixed = weakref.WeakKeyDictionary[Value, Value]()
        self.not_one: set[Dim] = set()
        """The sizes that are sure not to be 1 in the code that is being recorded."""
        self.relied_on: list[Dim] | None = None
        """If it is a list, it collects the sizes about which an op relies on an assumption."""
        self.has_kept_axes = self.has_removed_axes = False
        """Whether a `squeeze` has made either assumption."""

    def squeeze(self, x: Tensor, axes: Sequence[int], are_named: bool) -> Tensor:
        """Remove those of ``axes`` that have size 1, or are assumed to."""
        sizes = x._dims
        ones = tuple([axis for axis in axes if sizes[axis] == 1])
        unknown = [a for a in axes if not is_known(sizes[a]) and sizes[a] not in self.not_one]
        moved = tuple([axis - sum(one < axis for one in ones) for axis in unknown])
        y: Any = remove_axes(x, ones) if ones or not (moved and are_named) else x
        if moved and are_named:
            source, y = y._value, remove_axes(y, moved)
            self._ambiguous[y._value], self.has_removed_axes = _Ambiguity(moved, source), True
        elif moved:
            self._ambiguous[y._value], self.has_kept_axes = _Ambiguity(moved), True
        return y  # type: ignore[no-any-return]

    def as_declared(self, y: Tensor, rank: int) -> Tensor:
        """Return a squeeze's result with its unknown axes back, if a file gives it that rank."""
        maybe = self._ambiguous.get(y._value) if isinstance(y, Variable) else None
        if maybe is None or maybe.removed_from is None or maybe.removed_from.spec.ndim != rank:
            return y
        return self.mark_ambiguous(Variable(maybe.removed_from), maybe.axes)

    def mark_ambiguous(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Return ``x`` as a tensor that lacks those of ``axes`` that turn out to have size 1."""
        y: Any = remove_axes(x, ())
        self._ambiguous[y._value] = _Ambiguity(tuple(axes))
        return y  # type: ignore[no-any-return]

    def with_all_axes(self, x: Tensor) -> tuple[Tensor, tuple[int, ...]]:
        """Return ``x`` with all the axes that it may have as a plain Value, and which those are."""
        value = self._fixed.get(x._value, x._value) if isinstance(x, Variable) else None
        if value is None or (maybe := self._ambiguous.get(value)) is None:
            return x, ()
        whole = maybe.removed_from or value
        held = self._ambiguous.pop(whole, None)
        try:
            return remove_axes(Variable(whole), ()), maybe.axes
        finally:
            if held is not None:
                self._ambiguous[whole] = held

    def as_output(self, x: Any) -> Any:
        """Return ``x`` with the rank that eager code gives it."""
        if not isinstance(x, Variable) or (maybe := self._ambiguous.get(x._value)) is None:
            return x
        y: Any = squeeze_output(
            self.with_all_axes(x)[0], frozenset(maybe.axes), bool(maybe.removed_from)
        )
        self._fixed[y._value] = x._value
        return y

    def admit(self, op: Op[Any], arguments: list[Any]) -> tuple[list[Any], tuple[int, ...]]:
        """Return the arguments for a call, and its outputs' ambiguous axes, from the end."""
        if not self._ambiguous or op is not_squeezed:
            return arguments, ()

        def fix(x: Any, _: Parameter) -> Any:
            is_output = isinstance(x, Variable) and x._value in self._fixed
            return Variable(self._fixed[x._value]) if is_output else x

        arguments = op.map_inputs(fix, arguments)
        operands = [x for x, _ in op.tensors_in(arguments) if isinstance(x, Tensor)]
        found = [
            self._ambiguous.get(x._value) if isinstance(x, Variable) else None for x in operands
        ]
        if not any(found):
            return arguments, ()
        if not any(maybe and maybe.removed_from for maybe in found):
            axes = [maybe.axes if maybe else () for maybe in found]
            if (passed := _propagated(op, arguments, operands, axes)) is not None:
                return arguments, passed
        return op.map_inputs(lambda x, p: x if p.is_mutated else self._rely(x), arguments), ()

    def _rely(self, x: Any) -> Any:
        if not isinstance(x, Variable) or (maybe := self._ambiguous.get(x._value)) is None:
            return x
        if self.relied_on is not None:
            self.relied_on += [(maybe.removed_from or x._value).shape[a] for a in maybe.axes]
        # Removing an axis has checked its size already.
        return x if maybe.removed_from else not_squeezed(x, maybe.axes)

    def pass_on(self, outputs: Sequence[Value], axes: Sequence[int]) -> None:
        """Note the ambiguous axes that `admit` gave."""
        for output in outputs if axes else ():
            rank, shape = output.spec.ndim, output.shape
            if kept := [rank + a for a in axes if rank + a >= 0 and dims_match(shape[a], 1)]:
                self._ambiguous[output] = _Ambiguity(tuple(kept))

    def pass_through(self, instruction: Instruction) -> None:
        """Propagate ambiguous axes from the results of a branch's or a loop's subgraphs."""
        for body in instruction.subgraphs() if self._ambiguous else ():
            for output, result in zip(instruction.outputs, body.outputs, strict=False):
                if (maybe := self._ambiguous.get(result)) and not maybe.removed_from:
                    self._ambiguous[output] = maybe


def _propagated(
    op: Op[Any], arguments: Sequence[Any], operands: Sequence[Tensor], axes: Sequence[Sequence[int]]
) -> tuple[int, ...] | None:
    """Return where ambiguous ``axes`` are in the result, from its end, or None if they matter."""
    ends = [tuple([a - x.ndim for a in each]) for x, each in zip(operands, axes, strict=True)]
    if Trait.ELEMENTWISE in op.traits:
        shaped = [(x, end) for x, end in zip(operands, ends, strict=True) if x.ndim]
        if len({(x._dims, end) for x, end in shaped}) == 1:
            return shaped[0][1]
        # Broadcasting puts a first axis back.
        if all(each in ((), (0,)) for each in axes):
            rank = max(x.ndim for x in operands)
            return (-rank,) if all(end for x, end in shaped if x.ndim == rank) else ()
        return None
    if any(ends[1:]):
        return None
    x, end = operands[0], ends[0]
    given = {parameter.name: each for parameter, each in zip(op.parameters, arguments, strict=True)}
    if op is ops.numel or (op is reshape_op and 0 not in given["shape"]):
        return ()
    if op is ops.flatten and (given["start_axis"], given["stop_axis"]) == (0, -1):
        return ()
    if "keepdim" in given and len(given.get("axes", ())) == x.ndim:
        return end if given["keepdim"] else ()
    # The last axis was either written as -1, or is out of range once another axis has gone.
    if -1 in end:
        return None
    if "keepdim" in given and given.get("axes") == (x.ndim - 1,):
        return end if given["keepdim"] else tuple([axis + 1 for axis in end])
    is_linear = (
        (op is linear_op or op is activated_linear_op)
        and given["weight"].ndim < 3
        and (given["bias"] is None or given["bias"].ndim < 3)
    )
    is_along_last = Trait.ALONG_AXIS in op.traits and given["axis"] == x.ndim - 1
    return end if is_linear or is_along_last else None
