"""Finds CuPy, a driver and a device, or says which is missing."""

from __future__ import annotations

import functools
import importlib
from typing import Any


@functools.cache
def _search() -> tuple[int, str]:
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
    return _search()[0]


def library(device: int = 0) -> Any:
    """Return CuPy, or raise if there is no GPU with the number ``device``."""
    count, missing = _search()
    if not 0 <= device < count:
        reason = f"there are only {count}." if count else missing
        raise ValueError(f"The device 'gpu:{device}' is not available: {reason}")
    return importlib.import_module("cupy")
