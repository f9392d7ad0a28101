"""Finds CuPy, a driver and a device, or says which is missing."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

from sampan.core.backends.base import HOST
from sampan.core.flags import get_flags
from sampan.kernels import _native


class UnsupportedError(Exception):
    """A kernel or a library does not take a call, which the next way of running it then gets."""


@functools.cache
def search() -> tuple[int, str]:
    """Return the number of GPUs, and what is missing if there are none."""
    try:
        runtime = importlib.import_module("cupy").cuda.runtime
    except ImportError as error:
        return 0, f"CuPy is missing ({error}). Install Sampan's `cuda12` or `cuda13` extra."
    try:
        if not runtime.driverGetVersion():
            return 0, "NVIDIA's driver is missing. Install it, and check that nvidia-smi runs."
        return runtime.getDeviceCount(), "there is no device. Check CUDA_VISIBLE_DEVICES."
    except RuntimeError as error:
        if "NoDevice" in str(error):
            return 0, "there is no device. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
        return (
            0,
            f"NVIDIA's driver does not suit CuPy ({error}). Upgrade it, or use the `cuda12` extra.",
        )


def device_count() -> int:
    """Return the number of GPUs that tensors can be placed on."""
    return search()[0]


def why_missing() -> str:
    """Say why there are no more GPUs."""
    count, missing = search()
    return f"there are only {count}." if count else missing


def library(device: int) -> Any:
    """Return CuPy with ``device`` as this thread's own, or raise if there is no such GPU.

    The former device is not restored, since that would give each rank a context on the first GPU.
    """
    if not 0 <= device < device_count():
        raise ValueError(f"The device 'gpu:{device}' is not available: {why_missing()}")
    cupy = importlib.import_module("cupy")
    cupy.cuda.runtime.setDevice(device)
    return cupy


def is_deterministic() -> bool:
    """Return whether the user has asked for equal bits in every run."""
    return any(get_flags(["FLAGS_cudnn_deterministic", "FLAGS_embedding_deterministic"]).values())


def _leave_after_fork() -> None:
    # A child cannot use the driver that its parent has started.
    if search.cache_info().currsize and device_count():
        _native.set_process_device(HOST)


os.register_at_fork(after_in_child=_leave_after_fork)
