"""Where a tensor's memory is."""

from __future__ import annotations

from typing import NoReturn, TypeAlias

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "Place",
    "PlaceLike",
    "as_place",
    "get_device",
    "is_compiled_with_cuda",
    "set_device",
]

_HOST = -1


def _refuse(device: str) -> NoReturn:
    raise ValueError(f"The device {device!r} is not available: this release runs on 'cpu' only.")


class Place:
    """A device, by the number that the kernel library gives it."""

    def __init__(self, device: int = _HOST) -> None:
        self._device = device

    def is_cpu_place(self) -> bool:
        """Return whether this is the host's memory."""
        return self._device == _HOST

    def is_gpu_place(self) -> bool:
        """Return whether this is a GPU's memory."""
        return self._device != _HOST

    def gpu_device_id(self) -> int:
        """Return the number of the GPU."""
        return self._device

    def _equals(self, other: object) -> bool:
        return isinstance(other, Place) and self._device == other._device

    __eq__ = _equals

    def __hash__(self) -> int:
        return self._device

    def __repr__(self) -> str:
        return "Place(cpu)" if self.is_cpu_place() else f"Place(gpu:{self._device})"


class CPUPlace(Place):
    """The host's memory."""

    def __init__(self) -> None:
        super().__init__(_HOST)


class CUDAPlace(Place):
    """A GPU's memory. It serves ``isinstance`` checks; making one says that there is no GPU."""

    def __init__(self, device_id: int) -> None:
        _refuse(f"gpu:{device_id}")


class CUDAPinnedPlace(Place):
    """Page-locked host memory. Like CUDAPlace, it needs a GPU."""

    def __init__(self) -> None:
        _refuse("gpu_pinned")


PlaceLike: TypeAlias = "Place | str"


def place_of(device: int) -> Place:
    """Return the place with the kernel library's number ``device``."""
    return CPUPlace() if device == _HOST else CUDAPlace(device)


def as_place(place: PlaceLike | None) -> Place:
    """Return the Place for a Place or a device's name, or the current one for None."""
    if isinstance(place, Place):
        return place
    if place is not None and not isinstance(place, str):
        raise ValueError(f"The place is {place!r}, but must be a Place or a name such as 'cpu'.")
    if place is not None and place.lower() not in ("cpu", "cpu:0"):
        _refuse(place)
    return CPUPlace()


def get_device() -> str:
    """Return the name of the device that new tensors go to."""
    return "cpu"


def set_device(device: PlaceLike) -> Place:
    """Choose the device that new tensors go to, and return its place."""
    return as_place(device)


def is_compiled_with_cuda() -> bool:
    """Return whether tensors can be placed on a CUDA device."""
    return False
