"""Process-wide settings. Each starts as the environment variable of its name says.

``FLAGS_check_nan_inf`` makes an op that gives NaN or Inf raise a RuntimeError, or warn if
``FLAGS_check_nan_inf_level`` is above 0. ``FLAGS_amp_on_cpu`` lets `amp` cast on a CPU.
Setting ``FLAGS_enable_pir_api`` makes an export write one format of program, and not both.
The others are Paddle's tuning flags: hints that can be set and read, and that change nothing.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sampan.core.backends.base import current_backend
from sampan.core.dispatch.modes import set_global_mode
from sampan.core.nan_check import NanCheck
from sampan.kernels import _native

__all__ = ["get_flags", "mixes_precision", "set_flags"]

_DEFAULTS: dict[str, Any] = {
    "FLAGS_check_nan_inf": False,
    "FLAGS_check_nan_inf_level": 0,
    "FLAGS_amp_on_cpu": False,
    "FLAGS_allocator_strategy": "auto_growth",
    "FLAGS_benchmark": False,
    "FLAGS_call_stack_level": 1,
    "FLAGS_conv_workspace_size_limit": 512,
    "FLAGS_cpu_deterministic": False,
    "FLAGS_cudnn_batchnorm_spatial_persistent": False,
    "FLAGS_cudnn_deterministic": False,
    "FLAGS_cudnn_exhaustive_search": False,
    "FLAGS_eager_delete_scope": True,
    "FLAGS_eager_delete_tensor_gb": 0.0,
    "FLAGS_embedding_deterministic": 0,
    "FLAGS_enable_cublas_tensor_op_math": False,
    "FLAGS_enable_pir_api": True,
    "FLAGS_enable_pir_in_executor": False,
    "FLAGS_fast_eager_deletion_mode": True,
    "FLAGS_fraction_of_cpu_memory_to_use": 1.0,
    "FLAGS_fraction_of_cuda_pinned_memory_to_use": 0.5,
    "FLAGS_fraction_of_gpu_memory_to_use": 0.92,
    "FLAGS_gemm_use_half_precision_compute_type": False,
    "FLAGS_gpu_memory_limit_mb": 0,
    "FLAGS_initial_cpu_memory_in_mb": 500,
    "FLAGS_initial_gpu_memory_in_mb": 0,
    "FLAGS_max_inplace_grad_add": 0,
    "FLAGS_memory_fraction_of_eager_deletion": 1.0,
    "FLAGS_paddle_num_threads": 1,
    "FLAGS_reallocate_gpu_memory_in_mb": 0,
    "FLAGS_selected_gpus": "",
    "FLAGS_sort_sum_gradient": False,
    "FLAGS_sync_nccl_allreduce": True,
    "FLAGS_use_autotune": False,
    "FLAGS_use_cinn": False,
    "FLAGS_use_mkldnn": False,
    "FLAGS_use_onednn": False,
    "FLAGS_use_pinned_memory": True,
    "FLAGS_use_stride_kernel": True,
    "FLAGS_use_system_allocator": False,
}
_TRUTHS = dict.fromkeys(["1", "true", "t", "yes", "y", "on"], True)
_TRUTHS |= dict.fromkeys(["0", "false", "f", "no", "n", "off"], False)

_values: dict[str, Any] = {}
_assigned: set[str] = set()


def _default(name: str) -> Any:
    if name not in _DEFAULTS:
        import difflib

        close = difflib.get_close_matches(str(name), _DEFAULTS, 1, 0.8)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise ValueError(f"There is no flag named {name!r}.{hint}")
    return _DEFAULTS[name]


def _parse(name: str, value: Any) -> Any:
    kind = type(_default(name))
    try:
        return _TRUTHS[str(value).strip().lower()] if kind is bool else kind(value)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{name} is {value!r}, but must be of type {kind.__name__}.") from None


def _get(name: str) -> Any:
    if name not in _values:
        default = _default(name)
        _values[name] = _parse(name, os.environ.get(name) or default)
    return _values[name]


def _apply() -> None:
    check = NanCheck(_get("FLAGS_check_nan_inf_level") > 0)
    set_global_mode("nan", check if _get("FLAGS_check_nan_inf") else None)


def mixes_precision() -> bool:
    """Return whether `amp` takes effect. Half precision only slows a CPU, so it must be asked."""
    return current_backend().has_fast_half or bool(_get("FLAGS_amp_on_cpu"))


def is_set(name: str) -> bool:
    """Return whether `set_flags` or the environment gave a flag its value."""
    return name in _assigned or bool(os.environ.get(name))


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """Return the values of one flag or of several, by name."""
    if not isinstance(flags, (str, list, tuple)):
        raise TypeError(f"get_flags: flags must be a name or a list, not {type(flags).__name__}.")
    return {name: _get(name) for name in ([flags] if isinstance(flags, str) else flags)}


def set_flags(flags: Mapping[str, Any]) -> None:
    """Set flags for every thread, or raise and set none."""
    if not isinstance(flags, Mapping):
        raise TypeError(f"set_flags: flags must be a dict, not {type(flags).__name__}.")
    _values.update({name: _parse(name, value) for name, value in flags.items()})
    _assigned.update(flags)
    if any(name.endswith("_deterministic") for name in flags):
        _native.forget_inferences()  # A backend has chosen its kernels by them.
    _apply()


@contextlib.contextmanager
def using_flag(name: str, value: Any) -> Iterator[None]:
    """Set a flag for the block, and then put back its value and whether it was set."""
    previous, was_assigned = _get(name), name in _assigned
    set_flags({name: value})
    try:
        yield
    finally:
        set_flags({name: previous})
        if not was_assigned:
            _assigned.discard(name)


_apply()
