"""Routes to the tracer what a function does with real tensors and layers other than calling ops.

The methods are replaced only while some thread traces, so eager code pays nothing for them.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from sampan.core import Parameter, Tensor
from sampan.core.dispatch.op import using_mode
from sampan.core.unique_name import UniqueNameGenerator
from sampan.jit.session import is_strict
from sampan.jit.tracer.tracer import Tracer
from sampan.kernels import _native
from sampan.static import Variable

_METHODS = (
    "__setitem__",
    "_count_edit",
    "_gradient_slot",
    "_numpy_view",
    "_require_node",
    "_use_history_of",
    "_use_layout_of",
    "_use_memory_of",
    "detach",
)


def _tracer_for(tensor: Tensor) -> Tracer | None:
    mode = _native.get_mode()
    is_wanted = isinstance(mode, Tracer) and not mode.is_busy and not isinstance(tensor, Variable)
    return mode if is_wanted else None


def _forwarded(name: str) -> Callable[..., Any]:
    original = getattr(Tensor, name)

    def method(tensor: Tensor, *args: Any) -> Any:
        tracer = _tracer_for(tensor)
        if tracer is None:
            return original(tensor, *args)
        return getattr(tracer.stand_in(tensor), name)(*args)

    return method


def _stop_gradient() -> property:
    original: Any = vars(_native.TensorBase)["stop_gradient"]

    def get(tensor: Tensor) -> Any:
        tracer = _tracer_for(tensor)
        return original.__get__(tensor) if tracer is None else tracer.stand_in(tensor).stop_gradient

    def set(tensor: Tensor, stops: bool) -> None:
        tracer = _tracer_for(tensor)
        if tracer is None:
            original.__set__(tensor, stops)
        else:
            tracer.stand_in(tensor).stop_gradient = stops

    return property(get, set)


def _constructor() -> Callable[..., None]:
    original = Tensor.__init__

    def initialize(tensor: Tensor, *data: Any) -> None:
        tracer = _tracer_for(tensor)
        if tracer is None:
            return original(tensor, *data)
        if isinstance(tensor, Parameter):
            data = (
                (data[0]._known("A parameter cannot be made"),)
                if isinstance(data[0], Variable)
                else data
            )
        elif data and isinstance(data[0], Tensor):
            tensor._describe(data[0]._shape, data[0]._dtype_code)
            return tracer.adopt(tensor, data[0])
        with using_mode(None):
            original(tensor, *data)
            values = tensor.detach()
        if not isinstance(tensor, Parameter):
            tracer.adopt(tensor, tracer.variable(tracer.constant(values)._value))

    return initialize


class Patches:
    """Attributes of a class that are replaced while they have a user, in any thread."""

    def __init__(self, owner: type, make: Callable[[], dict[str, Any]]) -> None:
        self._owner, self._make = owner, make
        self._lock, self._users = threading.RLock(), set[object]()
        self._originals: dict[str, Any] = {}

    def apply(self, user: object) -> None:
        """Replace the attributes until ``user`` is released."""
        with self._lock:
            self._users.add(user)
            for name, replacement in self._make().items() if not self._originals else ():
                self._originals[name] = vars(self._owner).get(name)
                setattr(self._owner, name, replacement)

    def release(self, user: object) -> None:
        """Undo any part of `apply`. This may be interrupted and called again."""
        with self._lock:
            self._users.discard(user)
            if self._users:
                return
            for name, original in self._originals.items():
                if original is not None:
                    setattr(self._owner, name, original)
                elif name in vars(self._owner):
                    delattr(self._owner, name)
            self._originals.clear()


def _namer() -> Callable[..., str]:
    original = UniqueNameGenerator.__call__
    # A trace that is given up must use no name that the eager call will then want.
    return lambda generator, key: key if is_strict() else original(generator, key)


name_patches = Patches(UniqueNameGenerator, lambda: {"__call__": _namer()})
tensor_patches = Patches(
    Tensor,
    lambda: {
        "__init__": _constructor(),
        "stop_gradient": _stop_gradient(),
        **{name: _forwarded(name) for name in _METHODS},
    },
)
