"""What the readers of the two program formats share."""

from __future__ import annotations

import abc
import collections
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sampan import static
from sampan.core import Tensor, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import product
from sampan.core.dtypes import DTypeLike
from sampan.inference.convert.nodes import VarInfo
from sampan.inference.convert.schema import INT64, Attr, AttrType, PaddleOp, Parameter
from sampan.io import DamagedFileError
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.variable import Variable

# Shapes, axes and factors are worked out while reading, and those are small.
_MAX_FOLDED_SIZE = 64
_FAILURES = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError)


class ConversionError(ValueError):
    """A saved program has an op that cannot run as it is written."""


class SavedProgram(abc.ABC):
    """A program from a file. Its backward and optimizer ops, if it has any, are left out."""

    inputs: list[VarInfo]
    outputs: list[str]
    state: list[VarInfo]
    ops: collections.Counter[str]
    unknown_ops: list[str]
    has_training_ops: bool
    written: frozenset[str] = frozenset()
    """The names of the state that the program assigns."""

    def __init__(self, source: str) -> None:
        self.source = source

    def require_known(self) -> None:
        """Raise if there is an op that is not declared, naming all such."""
        if self.unknown_ops:
            raise NotImplementedError(
                f"{self.source} uses ops that Sampan does not offer: {', '.join(self.unknown_ops)}."
            )

    @abc.abstractmethod
    def build(self, given: Mapping[str, Tensor], training: bool) -> dict[str, Any]:
        """Record the program on its inputs and state. Return every variable that has a name."""

    def _with_true_ranks(self, named: dict[str, Any]) -> dict[str, Any]:
        """Check the outputs, and let each lose the axes that a squeeze could not tell about."""
        if blank := [name for name in self.outputs if named.get(name) is None]:
            raise DamagedFileError(f"{self.source} is damaged: nothing computes {blank[0]}.")
        with self._importing("squeeze") as builder:
            return named | {name: builder.ranks.as_output(named[name]) for name in self.outputs}

    @contextlib.contextmanager
    def _importing(self, type: str) -> Iterator[GraphBuilder]:
        builder = current_builder()
        assert builder is not None
        try:
            with builder.operator(type):
                yield builder
        except ConversionError:
            raise
        except _FAILURES as error:
            cause = error if isinstance(error, (TypeError, ValueError)) else repr(error)
            raise ConversionError(f"{self.source}: its op {type} is not valid: {cause}") from error


def _constant(x: Any) -> Tensor | None:
    known = x._value.constant if isinstance(x, Variable) else None
    return known if known is not None and known.size <= _MAX_FOLDED_SIZE else None


def as_attribute(parameter: Parameter, given: Any) -> Any:
    """Return the numbers in a constant that stands for an attribute, and anything else as it is."""
    return _numbers(parameter.type, given) if isinstance(parameter, Attr) else given


def _numbers(type: AttrType, given: Any) -> Any:
    if isinstance(given, list):
        return [_numbers(INT64, each) for each in given]
    if (known := _constant(given)) is None:
        return given
    with using_mode(None):
        known = known.astype("int64") if type.is_integer else known
        return known.flatten().tolist() if type.is_list else known.item()


def _flat(nest: Any) -> list[Any]:
    return [leaf for each in nest for leaf in _flat(each)] if isinstance(nest, list) else [nest]


def _is_fixed(argument: Any) -> bool:
    if isinstance(argument, list):
        return all(map(_is_fixed, argument))
    return isinstance(argument, (int, float, str, type(None))) or _constant(argument) is not None


def apply(builder: GraphBuilder, paddle_op: PaddleOp, arguments: Mapping[str, Any]) -> list[Any]:
    """Record an op. One that makes a few numbers from constants gives constants."""
    if not all(map(_is_fixed, arguments.values())):
        return paddle_op.call(arguments)
    with builder.capture() as code:
        results = paddle_op.call(arguments)
        values = {x: x._value for x in _flat(results) if isinstance(x, Variable)}
    sizes = [product(value.spec.shape) for each in code.instructions for value in each.outputs]
    if any(each.op.is_stateful for each in code.instructions) or not all(
        0 <= size <= _MAX_FOLDED_SIZE for size in sizes
    ):
        builder.emit_group(paddle_op.name, code.instructions, None)
        return results
    known: Any = {}
    with using_mode(None):
        for each in code.instructions:
            made = each.op(*each.bind(lambda value: known.get(value, value.constant)))
            known.update(zip(each.outputs, made if each.returns_list else [made], strict=True))
    constants = {
        x: known.get(value, value.constant) for x, value in values.items() if not value.is_state
    }
    return [_folded(builder, result, constants) for result in results]


def _folded(builder: GraphBuilder, result: Any, constants: Mapping[Variable, Tensor]) -> Any:
    if isinstance(result, list):
        return [_folded(builder, each, constants) for each in result]
    is_known = isinstance(result, Variable) and result in constants
    return builder.constant(constants[result]) if is_known else result


def squeezed_as_declared(builder: GraphBuilder, x: Tensor, declared: Sequence[int]) -> Tensor:
    """Return a squeeze's result in the rank that the rest of the saved program counts on."""
    if x.ndim > len(declared):
        raise ValueError(
            f"squeeze: the result has shape {x.shape}, but the model expects {list(declared)}. "
            "An axis that it names must have size 1."
        )
    return builder.ranks.as_declared(x, len(declared))


def placeholder(shape: Sequence[int], dtype: DTypeLike | None) -> Tensor:
    """Return something for a variable that has no value yet, and so is not read."""
    return ops.zeros([max(size, 0) for size in shape], dtype)


def conform(x: Any, like: Any) -> Any:
    """Give ``x`` the dtype and rank of ``like``, as all paths of a branch or a loop must.

    Paddle mixes the shapes [] and [1], and lets any tensor stand for one that has no value yet.
    """
    if not (isinstance(x, Tensor) and isinstance(like, Tensor)):
        return x
    if {x.ndim, like.ndim} == {0, 1} and product(x.shape) == 1:
        x = x.reshape([1] * like.ndim)
    return x.astype(like.dtype) if x.ndim == like.ndim else placeholder(like.shape, like.dtype)


class _MismatchError(Exception):
    """Holds the results of an iteration, whose dtypes or ranks differ from the loop's start."""


def import_loop(body: Callable[..., list[Any]], firsts: list[Any]) -> list[Any]:
    """Record a loop that goes on while the first of its variables is true."""

    def checked(*starts: Any) -> list[Any]:
        pairs = list(zip(starts, body(*starts), strict=True))
        tensors = [(a, b) for a, b in pairs if isinstance(a, Tensor)]
        if any((a.dtype, a.ndim) != (b.dtype, b.ndim) for a, b in tensors) and not is_adjusted:
            raise _MismatchError(*(end for _, end in pairs))
        return [conform(end, start) for start, end in pairs]

    is_adjusted = False
    try:
        return static.while_loop(lambda going, *_: going, checked, firsts)
    except _MismatchError as mismatch:
        is_adjusted, firsts = True, list(map(conform, firsts, mismatch.args))
    return static.while_loop(lambda going, *_: going, checked, firsts)
