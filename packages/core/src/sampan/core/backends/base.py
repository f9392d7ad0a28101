"""The interface to a kind of device, and the backends that have registered.

The kernel library knows a device by one integer. The host is -1, and each other backend has a range
of them, from which it numbers its own devices. docs/architecture.md says how to add a backend.
"""

from __future__ import annotations

import abc
import functools
import importlib
import importlib.util
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from sampan.kernels import _native

if TYPE_CHECKING:
    import numpy as np

    from sampan.core.dispatch.op import Inference, Op
    from sampan.core.dtypes import DType
    from sampan.core.tensor import Tensor

__all__ = [
    "HOST",
    "Backend",
    "Kernel",
    "available_backends",
    "backend_named",
    "backend_of",
    "current_backend",
    "register_backend",
]

HOST = -1

_Function = TypeVar("_Function", bound=Callable[..., Any])
_DEVICES_PER_BACKEND = 256


class _Plugin(NamedTuple):
    """A backend in another package, which registers when ``module`` is imported."""

    module: str
    distribution: str
    library: str
    """Without this module it has no devices, so nothing need be imported to know that."""


_PLUGINS = {"gpu": _Plugin("sampan.cuda", "sampan-cuda", "cupy")}

# The position of a name is the number of its range of devices, less one.
_names: list[str] = ["cpu", *_PLUGINS]
_backends: dict[str, Backend] = {}


class Kernel(NamedTuple):
    """Stands in for an op's body, where the floating-point inputs all have one of ``dtypes``."""

    run: Callable[..., Any]
    dtypes: Collection[DType] | None


class Backend(abc.ABC):
    """A kind of device: its memory, its array library and its kernels."""

    name: str
    """What its places are called, as in "gpu:0"."""
    dlpack_type: int | None = None
    """The number that DLPack gives this kind of device, if memory can be shared that way."""
    is_host = False
    """Whether NumPy, MPI and the compiled CPU kernels can use its memory as it is."""
    has_fast_half = False
    """Whether half precision saves time, so that auto-cast takes effect unasked."""
    is_default = False
    """Whether a program starts on its device, if there is one."""
    has_communicator = False
    """Whether it has `communicator`. If not, collectives copy its tensors through the host."""

    def __init__(self) -> None:
        self._kernels: dict[str, list[Kernel]] = {}

    # Devices

    @abc.abstractmethod
    def device_count(self) -> int:
        """Return how many devices there are."""

    def why_missing(self) -> str:
        """Say why there are no more devices."""
        return f"there are only {self.device_count()}."

    def default_number(self) -> int:
        """Return the number of the device that the bare name means."""
        return 0

    def device(self, number: int) -> int:
        """Return the kernel library's integer for a device, or raise if there is no such one."""
        if not 0 <= number < min(self.device_count(), _DEVICES_PER_BACKEND):
            raise ValueError(
                f"The device '{self.name}:{number}' is not available: {self.why_missing()}"
            )
        return (_names.index(self.name) - 1) * _DEVICES_PER_BACKEND + number

    def number(self, device: int) -> int:
        """Undo `device`."""
        return device % _DEVICES_PER_BACKEND

    def label(self, device: int) -> str:
        """Return the name of a device's place."""
        return f"{self.name}:{self.number(device)}"

    def describe(self, device: int) -> str:
        """Return a device's name for people."""
        return self.label(device)

    def synchronize(self, device: int) -> None:  # noqa: B027
        """Wait for the device's work, if ops return before it is done."""

    def empty_cache(self) -> None:  # noqa: B027
        """Give back whatever memory is kept for later tensors."""

    # Memory

    @abc.abstractmethod
    def upload(self, x: Tensor, device: int) -> Tensor:
        """Return a contiguous copy on ``device`` of a tensor that may be anywhere."""

    @abc.abstractmethod
    def download(self, x: Tensor, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
        """Return the elements on the host, with their bits read as ``dtype``."""

    def pin(self, x: Tensor) -> Tensor:
        """Return a copy of ``x`` in host memory from which uploads are fastest."""
        raise ValueError(f"The device '{self.name}' has no pinned memory.")

    def array_interface(self, x: Tensor) -> dict[str, Any]:
        """Return the ``__cuda_array_interface__`` of ``x``."""
        raise AttributeError("Only a tensor on a GPU has __cuda_array_interface__.")

    def dlpack_stream(self, device: int) -> int | None:
        """Return the stream that must wait for a producer's work, as DLPack numbers it."""
        return None

    def hand_over(self, device: int, stream: int | None) -> None:
        """Make a DLPack consumer's stream wait for the work so far."""
        if stream is not None:
            raise BufferError(f"A tensor on {self.label(device)} has no stream ({stream}).")

    # Ops

    @abc.abstractmethod
    def run_body(
        self, op: Op[Any], arguments: Sequence[Any], inference: Inference, device: int
    ) -> list[Tensor]:
        """Run a portable body on the array library, and return outputs that share no memory."""

    def kernel(
        self, *ops: str, dtypes: Collection[DType] | None = None
    ) -> Callable[[_Function], _Function]:
        """Register the decorated function for the named ops, by default the one of its name.

        It takes the op's arguments, and returns what the op does or a `_native.Launches`, which
        dispatch repeats from then on. NotImplemented passes the call to the next kernel, and after
        the last to the body. An op's kernels are tried in the order of their registration.
        """

        def register(function: _Function) -> _Function:
            for name in ops or [function.__name__]:
                self._kernels.setdefault(name, []).append(Kernel(function, dtypes))
            _native.forget_inferences()
            return function

        return register

    def has_kernel(self, op: Op[Any]) -> bool:
        """Return whether any kernel may take the op, so that a plan does well to keep it whole."""
        return op.name in self._kernels

    def kernels_for(self, op: Op[Any], arguments: Sequence[Any]) -> list[Kernel]:
        """Return the op's kernels that take the dtypes of these arguments."""
        if not (kernels := self._kernels.get(op.name)):
            return []
        found = {x.dtype for x, _ in op.tensors_in(arguments) if x.dtype.is_differentiable}
        return [each for each in kernels if each.dtypes is None or found.issubset(each.dtypes)]

    def run_kernel(
        self,
        kernel: Kernel,
        op: Op[Any],
        arguments: Sequence[Any],
        inference: Inference,
        device: int,
    ) -> Any:
        """Call a kernel. A backend whose kernels take more than the arguments overrides this."""
        return kernel.run(*arguments)

    def capture(
        self, plan: Callable[[list[Tensor]], list[Tensor]], edited: Collection[int], device: int
    ) -> Callable[[list[Tensor]], list[Tensor]]:
        """Return a quicker way to repeat ``plan``, which writes to the inputs at ``edited``.

        The plan always gets inputs of the same shapes, and calls the same ops on them.
        """
        return plan

    def communicator(self, device: int, size: int, rank: int, share: Callable[[Any], Any]) -> Any:
        """Return the device's own link to other ranks, with the methods of CUDA's.

        Every rank calls this, and ``share`` gives each what the first passes to it.
        """
        raise NotImplementedError(f"The device '{self.name}' has no collectives of its own.")


def register_backend(backend: Backend) -> None:
    """Make a backend's devices available by its name."""
    if _backends.setdefault(backend.name, backend) is not backend:
        raise ValueError(f"There is already a backend named {backend.name!r}.")
    if backend.name not in _names:
        _names.append(backend.name)


def backend_named(name: str) -> Backend:
    """Return a backend, which may have no devices."""
    if name not in _backends and (plugin := _PLUGINS.get(name)):
        if not _is_installed(plugin.module):
            raise ValueError(f"The device {name!r} needs the package {plugin.distribution}.")
        importlib.import_module(plugin.module)
    if name not in _backends:
        known = " and ".join(map(repr, _names))
        raise ValueError(f"The device {name!r} is not available: Sampan runs on {known}.")
    return _backends[name]


def backend_of(device: int) -> Backend:
    """Return the backend of a device that exists."""
    return _backends[_names[device // _DEVICES_PER_BACKEND + 1]]


def current_backend() -> Backend:
    """Return the backend of the device that new tensors go to."""
    return backend_of(_native.current_device())


@functools.cache
def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ValueError:  # It was put among the imported modules by hand.
        return True


def available_backends() -> list[Backend]:
    """Return the backends that have a device, the host's first."""
    for name, plugin in _PLUGINS.items():
        if _is_installed(plugin.library) and _is_installed(plugin.module):
            backend_named(name)
    return [each for name in _names if (each := _backends.get(name)) and each.device_count()]


def _default_device() -> int:
    found = (each for each in available_backends() if each.is_default)
    return next((each.device(each.default_number()) for each in found), HOST)


_native.set_device_chooser(_default_device)
