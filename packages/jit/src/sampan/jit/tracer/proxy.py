"""The tensors that a function sees while it is traced."""

from __future__ import annotations

import gc
import math
import sys
import weakref
from typing import TYPE_CHECKING, Any, NoReturn

from sampan.core import Size, Tensor, enable_grad, no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.subscript import with_item
from sampan.jit.context import is_strict, needs_tape
from sampan.jit.errors import unsupported
from sampan.jit.trace_rules import is_framework
from sampan.jit.tracer.functionalization import DETACH, Storage, ViewOp, refill
from sampan.jit.tracer.strides import Dims, runs_of, strides_after
from sampan.kernels import _native
from sampan.static import Variable
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import serials

if TYPE_CHECKING:
    from sampan.jit.tracer.tracer import Tracer


def is_called_by_user() -> bool:
    """Return whether the caller's caller is not Sampan, which expects -1 for an unknown size."""
    return not is_framework(sys._getframe(2).f_globals.get("__name__"))


class Proxy(Variable):
    """A Variable that shares memory with its views, as an eager tensor does."""

    def __init__(self, tracer: Tracer, storage: Storage, steps: tuple[ViewOp, ...] = ()) -> None:
        self._tracer: Tracer = tracer
        self._scope = tracer.scope
        self._name, self._serial = storage.name, next(serials)
        self._is_detached = False
        self._bind(storage, steps)

    def _bind(self, storage: Storage, steps: tuple[ViewOp, ...] = ()) -> None:
        if (old := vars(self).get("_storage")) is not None:
            old.proxies = [proxy for proxy in old.proxies if proxy() is not self]
        self._storage, self._view_ops = storage, steps
        self._derived: tuple[Value, object, Value] | None = None
        storage.proxies.append(weakref.ref(self))
        self._describe(storage._shape, storage._dtype_code)

    def _cache_value(self, value: Value) -> None:
        """Note that this view is ``value``, until its memory changes or the branch ends."""
        self._derived = self._storage._value, self._tracer.scope, value
        self._describe(value.spec.shape, value.spec.dtype.code)

    @property
    def _value(self) -> Value:  # type: ignore[override]
        if not self._view_ops:
            return self._storage._value
        known, tracer = self._derived, self._tracer
        is_fresh = known and known[0] is self._storage._value and known[1] is tracer.scope
        if not is_fresh and _native.get_mode() is tracer:
            self._storage.has_rederived_view = True
            self._cache_value(tracer.value_of(self._path()[-1]))
        assert self._derived is not None
        return self._derived[2]

    def _path(self) -> list[Tensor]:
        """Return what the memory holds, and then the result of each step."""
        path: list[Tensor] = [Variable(self._storage._value)]
        for step in self._view_ops:
            path.append(Variable(self._tracer.value_of(step.apply(path[-1]))))
        return path

    def _view(self, step: ViewOp, value: Value) -> Proxy:
        view = Proxy(self._tracer, self._storage, (*self._view_ops, step))
        view._cache_value(value)
        return view

    def _edit(self, new: Tensor, with_history: bool) -> None:
        """Write ``new`` into this tensor's part of its memory."""
        tracer, storage = self._require_live(), self._storage
        storage.require_unshared()
        path = self._path()
        with enable_grad():
            for step, parent in zip(reversed(self._view_ops), reversed(path[:-1]), strict=True):
                new = step.scatter(parent, new)
            if with_history and all(step.is_recorded for step in self._view_ops):
                storage.has_new_history = True
                new = ops.clone(new)
            else:
                new = refill(path[0], new)
        tracer.point(storage, tracer.value_of(new))

    def _move(self, storage: Storage, steps: tuple[ViewOp, ...], change: str) -> None:
        """Stand for other memory or another view of it. Unlike an edit, no branch can undo this."""
        if self._scope is not self._require_live().scope:
            unsupported(f"{change} changes in a branch or a loop, for a tensor from outside it.")
        self._bind(storage, steps)
        if steps:
            self._cache_value(self._tracer.value_of(self._path()[-1]))

    def _fork_history(self, value: Value) -> None:
        """Take a history that the rest of the memory does not have."""
        own = Storage(value)
        own.may_alias(self._storage)
        self._move(own, (), "the history")

    def _require_live(self) -> Tracer:
        is_live = _native.get_mode() is self._tracer
        return self._tracer if is_live else self._refuse("Nothing can be computed")

    @property
    def _is_input(self) -> bool:
        """Whether it is itself an argument or a captured tensor."""
        return self._tracer.is_input(self)

    def __setitem__(self, index: Any, value: Any) -> None:
        new = with_item(self, index, value)
        self._count_edit()
        if _native.is_grad_enabled() and all(step.is_recorded for step in self._view_ops):
            self._edit(new, with_history=True)
        else:
            self._edit(new, with_history=False)
            self._use_history_of(new)

    def _has_memory(self) -> bool:
        return True

    def _count_edit(self) -> None:
        self._storage.has_counted_edit = True

    def _use_history_of(self, other: Any, /) -> None:
        if other.stop_gradient or other._shape != self._shape:
            return
        if all(step.is_recorded for step in self._view_ops):
            if not (isinstance(other, Proxy) and other._storage is self._storage):
                self._edit(other, with_history=True)
        else:
            self._fork_history(self._tracer.value_of(ops.clone(other)))

    def _use_memory_of(self, other: Any, /) -> None:
        if self._is_input:
            unsupported("the shape or the memory of an argument or a captured tensor is replaced.")
        other = self._require_live().proxy_of(other)
        self._move(other._storage, other._view_ops, "the shape")

    _use_layout_of = _use_memory_of

    def detach(self) -> Tensor:
        """Return a view through which no gradient flows."""
        with no_grad():
            return self._view(DETACH, self._require_live().value_of(ops.clone(self)))

    @property
    def stop_gradient(self) -> bool:
        """Whether gradients stop here. Setting it affects only later uses."""
        return self._value.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        tracer, storage = self._require_live(), self._storage
        if bool(stops) == self.stop_gradient:
            return
        if stops or self._is_detached:
            steps = (*self._view_ops, DETACH) if stops else self._view_ops[:-1]
            self._move(storage, steps, "stop_gradient")
            self._is_detached = bool(stops)
        elif not self._is_input:
            with no_grad():
                leaf = tracer.value_of(ops.clone(self))
            leaf.stop_gradient = False
            self._fork_history(leaf)
            tracer.gradients.leaves.append(leaf)
        elif tracer.has_read(storage.first):
            unsupported("stop_gradient is turned off for an input that has been used already.")
        else:
            storage.first.stop_gradient = storage.first.blocks_gradient = False
            storage.enables_grad = True

    def is_contiguous(self) -> bool:
        """Return whether the elements would be in row-major order."""
        shape, strides = self._layout()
        return strides is not None and [each for _, each in runs_of(shape, strides)] in ([], [1])

    def _layout(self) -> tuple[Dims, Dims | None]:
        """Return the shape and the strides that an eager tensor would have."""
        shapes = [each._dims for each in self._path()]
        return shapes[-1], strides_after(self._view_ops, shapes)

    def _sizes(self) -> Size:
        if UNKNOWN not in self._shape:
            return Size(self._shape)
        sizes, symbolic = ops.shape(self), self._tracer.size
        return Size(
            symbolic(sizes[axis]) if n == UNKNOWN else n for axis, n in enumerate(self._shape)
        )

    @property
    def shape(self) -> Size:
        """The size of each dimension, which is symbolic where unknown."""
        return self._sizes() if is_called_by_user() else Size(self._shape)

    @property
    def size(self) -> Any:
        """The number of elements, which is symbolic if unknown."""
        is_symbolic = UNKNOWN in self._shape and is_called_by_user()
        return math.prod(self._sizes()) if is_symbolic else super().size

    def _numpy_view(self, dtype: Any, /) -> Any:
        known = self._concrete("Python cannot read the elements")
        with using_mode(None):
            return known._numpy_view(dtype)

    def __bool__(self) -> bool:
        known = self._concrete("Python cannot test the truth")
        with using_mode(None):
            return bool(known)

    def _concrete(self, wanted: str) -> Tensor:
        is_live = _native.get_mode() is self._tracer
        values = self._tracer.evaluate_or_pin(self) if is_live else None
        return self._refuse(wanted) if values is None else values

    def _as_attribute(self) -> Any:
        self._require_live()
        if (fixed := self._value.constant) is None:
            return super()._as_attribute()
        with using_mode(None):
            return fixed._as_attribute()

    def _refuse(self, wanted: str) -> NoReturn:
        if _native.get_mode() is not self._tracer:
            unsupported(f"{self.name} has no values: it leaked from a trace. Return it instead.")
        unsupported(f"{wanted} of a traced tensor, which has no values until the graph runs.")

    def __repr__(self) -> str:
        if is_strict():
            unsupported("a traced tensor is turned into text.")
        return super().__repr__()

    @property
    def grad(self) -> Tensor | None:
        """What ``backward`` has stored while tracing."""
        return self._require_live().gradients.grad_of(self)

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        self._gradient_slot()

    def _gradient_slot(self) -> NoReturn:
        needs_tape("a stored gradient is used, but a graph does not keep any.")

    def _require_node(self) -> NoReturn:
        needs_tape("hooks and retain_grads need the tape, on which a graph is only one node.")

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Record the backward pass."""
        self._require_live().gradients.backward(self, grad_tensor, retain_graph)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return ops.clone(self.detach())


def holds_variable(thing: Any, depth: int = 4) -> bool:
    """Return whether a traced tensor is in ``thing``, its attributes or its closure."""
    if isinstance(thing, Tensor) or depth == 0:
        return isinstance(thing, Variable)
    if isinstance(thing, (list, tuple, set)):
        return any(holds_variable(item, depth - 1) for item in thing)
    cells = gc.get_referents(*getattr(thing, "__closure__", None) or ())
    entries = thing if isinstance(thing, dict) else getattr(thing, "__dict__", None)
    items = [*entries.values(), *cells] if isinstance(entries, dict) else cells
    return holds_variable(items, depth)
