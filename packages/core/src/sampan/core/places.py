"""Where a tensor's memory is, and where new tensors go."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import TypeAlias

from sampan.core.backends.base import HOST, Backend, available_backends, backend_named, backend_of
from sampan.kernels import _native


class Place:
    """A device, by the number that the kernel library gives it."""

    def __init__(self, device: int = HOST) -> None:
        self._device = device

    @property
    def backend(self) -> Backend:
        """The backend of the device."""
        return backend_of(self._device)

    def is_cpu_place(self) -> bool:
        """Return whether this is the host's ordinary memory."""
        return self._device == HOST and not self.is_cuda_pinned_place()

    def is_cuda_pinned_place(self) -> bool:
        """Return whether this is the host's page-locked memory."""
        return isinstance(self, CUDAPinnedPlace)

    def is_gpu_place(self) -> bool:
        """Return whether this is a GPU's memory."""
        return self.backend.name == "gpu"

    def gpu_device_id(self) -> int:
        """Return the number of the GPU."""
        return self._device

    get_device_id = gpu_device_id

    def _name(self) -> str:
        return "gpu_pinned" if self.is_cuda_pinned_place() else self.backend.label(self._device)

    def _equals(self, other: object) -> bool:
        return isinstance(other, Place) and self._name() == other._name()

    __eq__ = _equals

    def __hash__(self) -> int:
        return self._device

    def __repr__(self) -> str:
        return f"Place({self._name()})"


class CPUPlace(Place):
    """The host's memory."""

    def __init__(self) -> None:
        super().__init__(HOST)


class CUDAPlace(Place):
    """A GPU's memory. If there is no such GPU, making one says what is missing."""

    def __init__(self, device_id: int) -> None:
        super().__init__(backend_named("gpu").device(device_id))


class CUDAPinnedPlace(Place):
    """Page-locked host memory. Ops on it run on the CPU, and give ordinary tensors."""

    def __init__(self) -> None:
        backend_named("gpu").device(0)
        super().__init__(HOST)


PlaceLike: TypeAlias = "Place | str"


def place_of(device: int) -> Place:
    """Return the place with the kernel library's number ``device``."""
    if device == HOST:
        return CPUPlace()
    return CUDAPlace(device) if backend_of(device).name == "gpu" else Place(device)


def as_place(place: PlaceLike | None) -> Place:
    """Return the Place for a Place or a device's name, or the current one for None."""
    if isinstance(place, Place):
        return place
    if place is None:
        return place_of(_native.current_device())
    if not isinstance(place, str):
        raise ValueError(f"The place is {place!r}, but must be a Place or a name such as 'cpu'.")
    if place.lower() == "gpu_pinned":
        return CUDAPinnedPlace()
    if not (found := re.fullmatch(r"(\w+)(?::(\d+))?", place.lower())):
        raise ValueError(f"The device {place!r} is not available: it is no name such as 'gpu:0'.")
    backend = backend_named("gpu" if found[1] == "cuda" else found[1])
    if found[2]:
        return place_of(backend.device(int(found[2])))
    if not backend.is_host and backend_of(current := _native.current_device()) is backend:
        return place_of(current)
    return place_of(backend.device(backend.default_number()))


def available_places() -> list[Place]:
    """Return a place for each device, the host's first."""
    return [
        place_of(backend.device(number))
        for backend in available_backends()
        for number in range(backend.device_count())
    ]


def get_device() -> str:
    """Return the name of the device that new tensors go to.

    >>> _ = paddle.set_device("cpu")
    >>> paddle.get_device()
    'cpu'
    """
    return as_place(None)._name()


def set_device(device: PlaceLike) -> Place:
    """Choose the device that new tensors go to, and return its place.

    Args:
        device: "cpu", "gpu", a numbered GPU such as "gpu:1", or a place.

    >>> paddle.set_device("cpu")
    Place(cpu)
    """
    place = as_place(device)
    _native.set_process_device(place._device)
    return place


@contextlib.contextmanager
def using_device(device: PlaceLike) -> Iterator[None]:
    """Send the new tensors of this thread to ``device`` inside the block."""
    previous = _native.swap_thread_device((as_place(device)._device, False))
    try:
        yield
    finally:
        _native.swap_thread_device(previous)


def is_compiled_with_cuda() -> bool:
    """Return whether tensors can be placed on a CUDA device."""
    return any(backend.name == "gpu" for backend in available_backends())
