"""What a graph, whose ranks are fixed, does when `squeeze` meets a size that only a run can tell.

It assumes that an axis that is named goes, and that any other stays. The result's rank is then in
doubt. An op that gives the same numbers either way passes the doubt on, and any other relies on the
assumption, so a run that breaks it raises. A model's outputs get their true rank at the very end.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from sampan.core import Tensor
from sampan.core.dispatch.op import Array, Op, Parameter, Xp, op
from sampan.core.dispatch.shape_inference import Elementwise, Spec, dims_match
from sampan.core.ops.shape import remove_axes, reshape_like
from sampan.core.symbolic import Dim, is_known
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.ir.variable import Variable

__all__ = ["RankTracker"]

# Elementwise ops whose inference is their own.
_ELEMENTWISE = frozenset({"abs", "cast", "clone", "hardtanh", "leaky_relu", "round", "where"})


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


class _Doubt(NamedTuple):
    """Axes that may or may not be there. They are a Value's own, unless it lacks them."""

    axes: tuple[int, ...]
    removed_from: Value | None = None


class RankTracker:
    """The doubts of one builder."""

    def __init__(self) -> None:
        self._doubts = weakref.WeakKeyDictionary[Value, _Doubt]()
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
            self._doubts[y._value], self.has_removed_axes = _Doubt(moved, source), True
        elif moved:
            self._doubts[y._value], self.has_kept_axes = _Doubt(moved), True
        return y  # type: ignore[no-any-return]

    def as_declared(self, y: Tensor, rank: int) -> Tensor:
        """Return a squeeze's result with its unknown axes back, if a file gives it that rank."""
        doubt = self._doubts.get(y._value) if isinstance(y, Variable) else None
        if doubt is None or doubt.removed_from is None or doubt.removed_from.spec.ndim != rank:
            return y
        return self.mark_ambiguous(Variable(doubt.removed_from), doubt.axes)

    def mark_ambiguous(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Return ``x`` as a tensor that lacks those of ``axes`` that turn out to have size 1."""
        y: Any = remove_axes(x, ())
        self._doubts[y._value] = _Doubt(tuple(axes))
        return y  # type: ignore[no-any-return]

    def with_all_axes(self, x: Tensor) -> tuple[Tensor, tuple[int, ...]]:
        """Return ``x`` with all the axes that it may have and no doubt, and which those are."""
        value = self._fixed.get(x._value, x._value) if isinstance(x, Variable) else None
        if value is None or (doubt := self._doubts.get(value)) is None:
            return x, ()
        whole = doubt.removed_from or value
        held = self._doubts.pop(whole, None)
        try:
            return remove_axes(Variable(whole), ()), doubt.axes
        finally:
            if held is not None:
                self._doubts[whole] = held

    def as_output(self, x: Any) -> Any:
        """Return ``x`` with the rank that eager code gives it."""
        if not isinstance(x, Variable) or (doubt := self._doubts.get(x._value)) is None:
            return x
        y: Any = squeeze_output(
            self.with_all_axes(x)[0], frozenset(doubt.axes), bool(doubt.removed_from)
        )
        self._fixed[y._value] = x._value
        return y

    def admit(self, op: Op[Any], arguments: list[Any]) -> tuple[list[Any], tuple[int, ...]]:
        """Return the arguments for a call, and its outputs' doubtful axes, counted from the end."""
        if not self._doubts or op is not_squeezed:
            return arguments, ()

        def fix(x: Any, _: Parameter) -> Any:
            is_output = isinstance(x, Variable) and x._value in self._fixed
            return Variable(self._fixed[x._value]) if is_output else x

        arguments = op.map_inputs(fix, arguments)
        operands = [x for x, _ in op._tensors_in(arguments) if isinstance(x, Tensor)]
        doubts = [self._doubts.get(x._value) if isinstance(x, Variable) else None for x in operands]
        if not any(doubts):
            return arguments, ()
        if not any(doubt and doubt.removed_from for doubt in doubts):
            axes = [doubt.axes if doubt else () for doubt in doubts]
            if (passed := _passed_on(op, arguments, operands, axes)) is not None:
                return arguments, passed
        return op.map_inputs(lambda x, p: x if p.is_mutated else self._rely(x), arguments), ()

    def _rely(self, x: Any) -> Any:
        if not isinstance(x, Variable) or (doubt := self._doubts.get(x._value)) is None:
            return x
        if self.relied_on is not None:
            self.relied_on += [(doubt.removed_from or x._value).shape[a] for a in doubt.axes]
        # Removing an axis has checked its size already.
        return x if doubt.removed_from else not_squeezed(x, doubt.axes)

    def pass_on(self, outputs: Sequence[Value], axes: Sequence[int]) -> None:
        """Note the doubtful axes that `admit` gave."""
        for output in outputs if axes else ():
            rank, shape = output.spec.ndim, output.shape
            if kept := [rank + a for a in axes if rank + a >= 0 and dims_match(shape[a], 1)]:
                self._doubts[output] = _Doubt(tuple(kept))

    def pass_through(self, instruction: Instruction) -> None:
        """Give the outputs of a branch or a loop the doubts of what its bodies return."""
        for argument in instruction.arguments if self._doubts else ():
            for body in argument if isinstance(argument, tuple) else [argument]:
                results = body.outputs if isinstance(body, Graph) else ()
                for output, result in zip(instruction.outputs, results, strict=False):
                    if (doubt := self._doubts.get(result)) and not doubt.removed_from:
                        self._doubts[output] = doubt


def _passed_on(
    op: Op[Any], arguments: Sequence[Any], operands: Sequence[Tensor], axes: Sequence[Sequence[int]]
) -> tuple[int, ...] | None:
    """Return where doubtful ``axes`` are in the result, from its end, or None if they matter."""
    ends = [tuple([a - x.ndim for a in each]) for x, each in zip(operands, axes, strict=True)]
    if isinstance(op._infer, Elementwise) or op.name in _ELEMENTWISE:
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
    if op.name == "numel" or (op.name == "reshape" and 0 not in given["shape"]):
        return ()
    if op.name == "flatten" and (given["start_axis"], given["stop_axis"]) == (0, -1):
        return ()
    if "keepdim" in given and len(given.get("axes", ())) == x.ndim:
        return end if given["keepdim"] else ()
    # The last axis was either written as -1, or is out of range once another axis has gone.
    if -1 in end:
        return None
    if "keepdim" in given and given.get("axes") == (x.ndim - 1,):
        return end if given["keepdim"] else tuple([axis + 1 for axis in end])
    is_linear = op.name in ("linear", "activated_linear") and all(y.ndim < 3 for y in operands[1:])
    is_softmax = op.name in ("softmax", "log_softmax") and given["axis"] == x.ndim - 1
    return end if is_linear or is_softmax else None
