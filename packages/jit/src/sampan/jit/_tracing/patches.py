"""Routes to the tracer what a function does with real tensors and layers other than calling ops.

The methods are replaced only while some thread traces, so eager code pays nothing for them.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from sampan.core import Parameter, Tensor
from sampan.core.dispatch import using_mode
from sampan.jit._tracing.tracer import Tracer
from sampan.kernels import _native
from sampan.static import Variable

_METHODS = (
    "__setitem__",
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
    """Attributes of a class that are replaced while any thread is inside `applied`."""

    def __init__(self, owner: type, make: Callable[[], dict[str, Any]]) -> None:
        self._owner, self._make = owner, make
        self._lock, self._users = threading.Lock(), 0
        self._originals: dict[str, Any] = {}

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Replace the attributes inside the block."""
        with self._lock:
            self._users += 1
            for name, replacement in self._make().items() if self._users == 1 else ():
                self._originals[name] = vars(self._owner).get(name)
                setattr(self._owner, name, replacement)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                for name, original in self._originals.items() if self._users == 0 else ():
                    if original is None:
                        delattr(self._owner, name)
                    else:
                        setattr(self._owner, name, original)


tensor_patches = Patches(
    Tensor,
    lambda: {
        "__init__": _constructor(),
        "stop_gradient": _stop_gradient(),
        **{name: _forwarded(name) for name in _METHODS},
    },
)
