"""What outlives a step, or differs between training and inference.

These are not ops, yet a mode that builds a program must know of them. Each is a hook of `Mode`, so
the code that calls them never asks which mode is on.
"""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan.core.conversion import to_tensor
from sampan.core.dispatch.modes import Mode, current_mode, overridable, using_mode
from sampan.core.dispatch.op import Op
from sampan.core.dtypes import DType
from sampan.core.ops.copy import overwrite
from sampan.core.parameter import Parameter
from sampan.core.tensor import Tensor

__all__ = [
    "HostScalar",
    "by_phase",
    "current_prepare",
    "idle",
    "initialize",
    "keeping_idle_ops",
    "keeps_idle_ops",
    "new_parameter",
    "new_state",
    "preparing",
    "read_host_scalar",
]

Make = Callable[[], Tensor]
Prepare = Callable[[Op[Any], Sequence[Any]], Sequence[Any]]


@overridable
def new_state(name: str, make: Make) -> Tensor:
    """Return a tensor that lasts from step to step, and starts as what ``make`` returns."""
    tensor = make()
    tensor.name, tensor.persistable = name, True
    return tensor


@overridable
def new_parameter(name: str, make: Make, **settings: Any) -> Parameter:
    """Like `new_state`, for a Parameter with its ``settings``."""
    return Parameter(make(), name, **settings)


@overridable
def initialize(state: Tensor, make: Make) -> None:
    """Replace the starting value of ``state`` with what ``make`` returns."""
    overwrite(state, make())


@overridable
def by_phase(name: str, training: Make, inference: Make) -> Tensor:
    """Return ``training()``. A program also records ``inference()``, for its test clone."""
    return training()


_keeps_idle_ops = contextvars.ContextVar("keeps_idle_ops", default=False)
keeps_idle_ops = _keeps_idle_ops.get


@contextlib.contextmanager
def keeping_idle_ops() -> Iterator[None]:
    """Have `idle` call its op inside the block, so that a saved graph can be trained again."""
    previous = _keeps_idle_ops.set(True)
    try:
        yield
    finally:
        _keeps_idle_ops.reset(previous)


def idle(op: Op[Tensor], *arguments: Any) -> Tensor:
    """Run the body of a composite that stands, in inference, for what training would do."""
    result: Tensor = (op if keeps_idle_ops() else op.body)(*arguments)
    return result


class _Preparing(Mode):
    def __init__(self, prepare: Prepare, inner: Mode | None) -> None:
        self.prepare, self.inner = prepare, inner

    def __call__(self, op: Op[Any], arguments: Sequence[Any], /) -> Any:
        with using_mode(self.inner):
            return op(*self.prepare(op, arguments))


@overridable
@contextlib.contextmanager
def preparing(prepare: Prepare | None) -> Iterator[None]:
    """Pass the arguments of the block's op calls through ``prepare``, and no outer one."""
    mode = current_mode()
    mode = mode.inner if isinstance(mode, _Preparing) else mode
    mode = mode if prepare is None else _Preparing(prepare, mode)
    with using_mode(mode):
        yield


def current_prepare() -> Prepare | None:
    """Return what `preparing` applies to this thread's eager op calls, if anything."""
    mode = current_mode()
    return mode.prepare if isinstance(mode, _Preparing) else None


class HostScalar:
    """A Python value, such as the learning rate, that a graph reads again on every run."""

    def __init__(self, read: Callable[[], float], dtype: DType) -> None:
        self._read, self._dtype = read, dtype
        self._latest: tuple[float, Tensor] | None = None

    def __call__(self) -> Tensor:
        """Return the number as it is now, in a 0-D tensor."""
        number = self._read()
        if self._latest is None or self._latest[0] != number:
            self._latest = number, to_tensor(number, self._dtype)
        return self._latest[1]


@overridable
def read_host_scalar(scalar: HostScalar) -> Tensor:
    """Return the scalar's tensor, which a program reads again each time it runs."""
    return scalar()
