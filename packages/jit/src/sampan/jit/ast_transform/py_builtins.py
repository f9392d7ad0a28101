"""Forms of Python's built-in functions that work on what has no value until a run."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn

from sampan.core import DType, Tensor, is_tensor, ops
from sampan.core.arguments import as_axes
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.jit.ast_transform.arithmetic import ARITHMETIC
from sampan.jit.ast_transform.branches import as_condition
from sampan.jit.ast_transform.comparisons import has_attribute, is_instance, type_of
from sampan.jit.ast_transform.effects import print_when_run, raise_if
from sampan.jit.context import is_strict, tracing_context
from sampan.jit.errors import unsupported
from sampan.jit.tracer.sym_number import BOOL, FLOAT, INT, SIZE, PythonType, SymNumber, sym_number
from sampan.jit.tracer.tracer import Tracer, constant_item
from sampan.static import Variable
from sampan.static.control_flow import TensorArray, array_length, tensor_array_to_tensor
from sampan.static.ir.builder import current_builder

# Each element becomes an op.
_MAX_LISTED = 64


class SymbolicSequence:
    """A sequence of symbolic length."""

    def __init__(self, length: Any, item: Callable[[Any], Any]) -> None:
        self.length, self.item = length, item

    @staticmethod
    def of_range(start: Any, stop: Any, step: Any) -> SymbolicSequence:
        """Return a range, of which any bound may be a 0-D tensor."""
        length = -((start - stop) // step)
        length = length * (length > 0)
        return SymbolicSequence(
            sym_number(length, SIZE) if isinstance(length, Tensor) else length,
            lambda at: start + at * step,
        )

    def __iter__(self) -> NoReturn:
        unsupported(
            "a tensor decides the length of a sequence, which only a for statement can follow."
        )


def as_symbolic_sequence(items: Any) -> SymbolicSequence | None:
    """Return ``items`` as a SymbolicSequence, or None if Python can tell its length."""
    if isinstance(items, TensorArray):
        return SymbolicSequence(
            sym_number(array_length(items).reshape([]), SIZE), items.__getitem__
        )
    if isinstance(items, Tensor) and tuple(items._shape[:1]) == (UNKNOWN,):
        return SymbolicSequence(sym_number(ops.shape(items)[0], SIZE), items.__getitem__)
    return items if isinstance(items, SymbolicSequence) else None


def _converted(x: Tensor, pytype: PythonType) -> Any:
    if isinstance(x, SymNumber):
        return sym_number(x.exact, pytype._replace(is_nonnegative=x.pytype.is_nonnegative))
    return sym_number(x.detach().reshape([]), pytype)


def _range(*args: Any) -> Any:
    bounds = list(map(constant_item, args))
    if not any(isinstance(each, Tensor) for each in bounds):
        return range(*bounds)
    # Python's own errors, for a wrong count or type.
    range(*(each._as_attribute() and 1 if isinstance(each, Tensor) else each for each in bounds))
    bounds = [_converted(b, INT) if isinstance(b, Tensor) else b for b in bounds]
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if isinstance(step, Tensor):
        raise_if(step == 0, ValueError("range() arg 3 must not be zero"))
    return SymbolicSequence.of_range(start, stop, step)


def _len(items: Any, /) -> Any:
    return len(items) if (found := as_symbolic_sequence(items)) is None else found.length


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if (found := as_symbolic_sequence(iterable)) is None:
        return enumerate(iterable, start)
    return SymbolicSequence(found.length, lambda at: (at + start, found.item(at)))


def _reversed(items: Any, /) -> Any:
    if (found := as_symbolic_sequence(items)) is None:
        return reversed(items)
    return SymbolicSequence(found.length, lambda at: found.item(found.length - 1 - at))


def _zip(*columns: Any, **options: Any) -> Any:
    found: list[Any] = list(map(as_symbolic_sequence, columns))
    if options or not found or not all(found):
        return zip(*columns, **options)  # noqa: B905
    length = functools.reduce(ops.minimum, [each.length for each in found])
    return SymbolicSequence(
        sym_number(length, SIZE), lambda at: tuple(each.item(at) for each in found)
    )


def _number(kind: type, convert: Callable[[Tensor], Any]) -> Callable[..., Any]:
    def overload(*args: Any, **kwargs: Any) -> Any:
        known = list(map(constant_item, args))
        if len(known) == 1 and isinstance(known[0], Tensor):
            return convert(known[0])
        return kind(*known, **kwargs)

    return overload


def _joining(join: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def overload(x: Any = None, axis: Any = 0, *args: Any, **kwargs: Any) -> Tensor:
        if isinstance(x, TensorArray):
            return tensor_array_to_tensor(x, axis, join is ops.stack, *args, **kwargs)[0]
        return join(x, axis, *args, **kwargs)

    return overload


def _squeezing(squeeze: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def overload(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        axis = args[0] if args else kwargs.get("axis", kwargs.get("dim"))
        named = () if axis is None else as_axes("squeeze", axis, x.ndim)
        # If the size is not 1 the graph raises, and only a strict call then turns to the Python.
        is_final = tracing_context().has_fallback and not tracing_context().is_strict
        if is_final and any(x._shape[at] == UNKNOWN for at in named):
            unsupported("squeeze meets a size that is not known, so the rank is data-dependent.")
        return squeeze(x, *args, **kwargs)

    return overload


def _sum(items: Any, /, start: Any = 0) -> Any:
    return _add_n(items) + start if isinstance(items, TensorArray) else sum(items, start)


def _add_n(inputs: Any, name: str | None = None) -> Any:
    if not isinstance(inputs, TensorArray):
        return ops.add_n(inputs)
    return tensor_array_to_tensor(inputs, 0, True)[0].sum(0, inputs.dtype)


def _quantifier(decisive: bool, join: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    """Overload ``any`` or ``all``, which stop early only at an item that Python can test."""

    def overload(items: Any, /) -> Any:
        pending = []
        for condition in map(as_condition, items):
            if condition is decisive:
                return decisive
            pending += [condition] if isinstance(condition, Tensor) else []
        return functools.reduce(join, pending) if pending else not decisive

    return overload


def _reading(method: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """Overload a method that gives Python a tensor's values, for when they depend on the inputs."""

    def overload(x: Tensor, *args: Any) -> Any:
        builder = current_builder()
        if isinstance(builder, Tracer):
            is_known = is_strict() or builder.evaluate(x, may_guard=True) is not None
        else:
            is_known = not isinstance(x, Variable)
        if is_known:
            return method(x, *args)
        return traced(x.detach(), *args)

    return overload


def _item(x: Tensor, *index: int) -> Any:
    if x.dtype.is_complex:
        unsupported("item is given a complex tensor.")
    element = x if not index else x[index] if len(index) > 1 else x.flatten()[index]
    pytype = BOOL if x.dtype is DType.BOOL else FLOAT if x.dtype.is_floating_point else INT
    return sym_number(element.reshape([]), pytype)


def _tolist(x: Tensor) -> Any:
    if UNKNOWN in x._shape or math.prod(x._shape) > _MAX_LISTED:
        unsupported(f"tolist is given a tensor of shape {list(x._shape)}. Keep it a tensor.")
    return [_tolist(x[at]) for at in range(x._shape[0])] if x.ndim else _item(x)


_PAIRS: list[tuple[Any, Callable[..., Any]]] = [
    (all, _quantifier(False, operator.and_)),
    (any, _quantifier(True, operator.or_)),
    (bool, _number(bool, as_condition)),
    (enumerate, _enumerate),
    (float, _number(float, lambda x: _converted(x, FLOAT))),
    (hasattr, has_attribute),
    (int, _number(int, lambda x: _converted(x, INT))),
    (isinstance, is_instance),
    (is_tensor, lambda x: is_instance(x, Tensor)),
    (len, _len),
    (print, print_when_run),
    (range, _range),
    (reversed, _reversed),
    (sum, _sum),
    (type, type_of),
    (zip, _zip),
    *ARITHMETIC,
    (Tensor.item, _reading(Tensor.item, _item)),
    # The array stays a tensor, as in Paddle.
    (Tensor.numpy, _reading(Tensor.numpy, lambda x, *_: x.clone())),
    (Tensor.tolist, _reading(Tensor.tolist, _tolist)),
    (ops.add_n, _add_n),
    (ops.concat, _joining(ops.concat)),
    *((each, _squeezing(each)) for each in (ops.squeeze, vars(ops)["squeeze_"])),
    (ops.stack, _joining(ops.stack)),
]
OVERLOADS = {id(function): overload for function, overload in _PAIRS}
"""By the ``id`` of the function that each overloads, since not all that is called can be hashed."""
