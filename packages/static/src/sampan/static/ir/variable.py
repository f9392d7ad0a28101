"""The tensors that users hold while they build a graph."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from sampan import core
from sampan.core import Tensor, no_grad, ops, state, unique_name
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN, product, with_symbols
from sampan.core.dtypes import Kind
from sampan.core.ops.copy import overwrite
from sampan.core.ops.subscript import with_item
from sampan.core.symbolic import Undecided, is_known
from sampan.kernels import _native
from sampan.static.ir.graph import DynamicInt, Value
from sampan.static.scope import global_scope

# Tells the handles that were made inside a branch or a loop from those that were made before.
serials = itertools.count()


def _inlines_sizes() -> bool:
    return getattr(_native.get_mode(), "inlines_sizes", True)


class _AsDeclared(Undecided):
    """A comparison that declared sizes decide. Code that relies on it pins the size."""

    def __init__(self, number: _VariableInt, holds: bool) -> None:
        self._number, self._holds = number, holds

    def __bool__(self) -> bool:  # type: ignore[override]
        operator.index(self._number)
        return self._holds


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def method(self: _VariableInt, other: Any) -> Any:
        truth = compare(self.size, other)
        is_declared = is_known(self.size) and isinstance(truth, bool) and not _inlines_sizes()
        return _AsDeclared(self, truth) if is_declared else truth

    return method


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """Return an operator's method and its reflection."""
    return (
        lambda self, other: function(operator.index(self), other),
        lambda self, other: function(other, operator.index(self)),
    )


class _VariableInt(DynamicInt):
    """What a gradient rule may get, and turn into a tensor with ``arguments.as_operand``.

    Python gets a number from it only where `GraphBuilder.fixed_int` can tell one.
    """

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def _as_operand(self) -> Tensor:
        return Variable(self.value).reshape([]).astype("int64")

    def __index__(self) -> int:  # type: ignore[override]
        fixed_int = getattr(_native.get_mode(), "fixed_int", None)
        number: int | None = fixed_int and fixed_int(self.value)
        return self._refuse() if number is None else number

    def __neg__(self) -> int:  # type: ignore[override]
        return -operator.index(self)

    def __abs__(self) -> int:  # type: ignore[override]
        return abs(operator.index(self))

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __pow__, __rpow__ = _arithmetic(operator.pow)


class _EagerOnlyError(TypeError, AssertionError):
    """Paddle asserts that a variable is not used as an eager tensor, and callers catch that."""


class Variable(Tensor):
    """A tensor with a shape and a dtype but no values yet, on which every op works.

    It is a handle on a Value. An in-place edit points the handle at a new one.
    """

    # The Block of the Program that has it, if any. Programs are built on top of the IR.
    block: Any = None
    is_data = False
    need_check_feed = False

    def __init__(self, value: Value, name: str | None = None) -> None:
        self._name, self._serial = name or value.name, next(serials)
        self._point_at(value)

    def _point_at(self, value: Value) -> None:
        self._value = value
        self._describe(value.spec.shape, value.spec.dtype.code)

    @property
    def _dims(self) -> tuple[Any, ...]:
        shape = self._shape
        # After `set_shape` a handle says something else than its Value.
        is_shared = UNKNOWN in shape and list(shape) == self._value.spec.shape
        return self._value.shape if is_shared else with_symbols(shape)

    def _copy_handle(self) -> Variable:
        """Return a second handle with the same attributes, for another program."""
        copy = type(self).__new__(type(self))
        vars(copy).update(vars(self))
        copy._point_at(self._value)
        return copy

    @property
    def stop_gradient(self) -> bool:
        """Whether gradients stop here."""
        return self._value.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        self._value.stop_gradient = self._value.blocks_gradient = bool(stops)

    @property
    def persistable(self) -> bool:
        """Whether it stays in the scope between runs."""
        return self._value.persistable

    @persistable.setter
    def persistable(self, stays: bool) -> None:
        self._value.persistable = bool(stays)
        if self.block is not None:
            self.block.program._changed()

    @property
    def desc(self) -> Variable:
        """The variable itself, for Paddle's ``x.desc.set_shape``."""
        return self

    def set_shape(self, shape: Sequence[int]) -> None:
        """Change the shape that this handle declares. Operators that exist keep the old one."""
        self._describe(list(shape), self._dtype_code)

    @property
    def lod_level(self) -> int:
        """How many levels of variable-length sequences divide its rows."""
        return len(self._value.lod)

    @property
    def op(self) -> Any:
        """The Operator that computes it, or None."""
        operators = self.block.ops if self.block is not None else []
        return next((each for each in operators if self._value in each._outputs()), None)

    @property
    def size(self) -> Any:
        """The number of elements, which is a 0-D variable while a size is unknown."""
        return super().size if product(self._shape) >= 0 else ops.numel(self)

    @property
    def is_leaf(self) -> bool:
        """False, as any variable may be edited in place."""
        return False

    def is_contiguous(self) -> bool:
        """Return True. Layouts are chosen when the graph runs."""
        return True

    def detach(self) -> Tensor:
        """Return the same values, through which no gradient flows."""
        with no_grad():
            return ops.clone(self)

    def detach_(self) -> Tensor:
        """Stop gradients from flowing through this variable from here on, and return it."""
        self._use_memory_of(self.detach())
        return self

    def _use_memory_of(self, other: _native.TensorBase, /) -> None:
        _native.get_mode().assign(self, other)

    _use_layout_of = _use_memory_of

    def _use_history_of(self, other: _native.TensorBase, /) -> None:
        """Do nothing: a variable's history came with its Value."""

    def __setitem__(self, index: Any, value: Any) -> None:
        overwrite(self, with_item(self, index, value))

    def _squeeze_unknown(self, named: Sequence[int]) -> Tensor:
        ranks = _native.get_mode().ranks
        return ranks.squeeze(self, named or range(self.ndim), bool(named))  # type: ignore[no-any-return]

    def _as_attribute(self) -> Any:
        if self.dtype.kind is not Kind.INTEGER or any(size != 1 for size in self._shape):
            raise TypeError(f"{self.name} does not hold exactly one integer.")
        known = self._value.integers()
        is_fixed = known is not None and is_known(known.item())
        if is_fixed and (_inlines_sizes() or self._value.constant is not None):
            return known.item()
        return _VariableInt(self._value)

    def _refuse(self, wanted: str) -> NoReturn:
        raise TypeError(
            f"{wanted} of {self.name}, which has no values until its graph runs. Fetch it with "
            "Executor.run, or branch and loop on it with cond and while_loop."
        )

    def _numpy_view(self, dtype: Any, /) -> NoReturn:
        self._refuse("Python cannot read the elements")

    def __bool__(self) -> bool:
        self._refuse("Python cannot test the truth")

    def __len__(self) -> int:
        if self.ndim and self._shape[0] < 0:
            self._refuse("Python cannot count the rows")
        return super().__len__()

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Fail: a graph gets its gradients from `append_backward` or `gradients`."""
        raise _EagerOnlyError(
            f"backward: {self.name} is in a graph. Use append_backward or minimize."
        )

    def get_value(self, scope: core.Scope | None = None) -> core.DenseTensor:
        """Return what a scope, by default the global one, holds for this variable."""
        held = (scope or global_scope()).find_var(self.name)
        if held is None or not held.is_initialized():
            raise ValueError(f"{self.name} is not in the scope. Run the startup program first.")
        return held.get_tensor()

    def set_value(self, value: Any, scope: core.Scope | None = None) -> None:
        """Overwrite what a scope, by default the global one, holds for this variable."""
        with using_mode(None):
            self.get_value(scope)._tensor.set_value(value)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"{self.name} belongs to a graph, and cannot be copied or pickled alone.")

    def __repr__(self) -> str:
        kind = "persistable var" if self.persistable else "var"
        layout = f"{self.dtype.label}{self.shape}"
        return f"{kind} {self.name}: {layout}, stop_gradient={self.stop_gradient}"


class Parameter(Variable, core.Parameter):
    """A trainable variable, which the startup program puts in the scope."""

    def __init__(self, value: Value, **settings: Any) -> None:
        Variable.__init__(self, value)
        self._configure(**settings)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """Return a new parameter that starts with this one's value, as copying a layer needs."""
        return state.new_parameter(
            unique_name.generate(f"{self.name}_deepcopy"),
            self.detach,
            trainable=self.trainable,
            regularizer=self.regularizer,
            need_clip=self.need_clip,
            **self.optimize_attr,
        )
