"""Names that libraries import from Paddle's framework module."""

import contextlib
from typing import Any

from paddle import _lazy
from paddle._modes import in_dynamic_mode
from paddle.base import core
from paddle.base.framework import _current_expected_place
from paddle.framework import io
from paddle.framework.io import load, save
from sampan.core import get_default_dtype, get_rng_state, no_grad, set_default_dtype, set_rng_state
from sampan.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, is_compiled_with_cuda
from sampan.nn import ParamAttr

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "ParamAttr",
    "core",
    "get_default_dtype",
    "in_dynamic_mode",
    "in_pir_mode",
    "no_grad",
    "set_default_dtype",
    "use_pir_api",
]


def in_pir_mode() -> bool:
    """Return False: Sampan has one kind of program, and it is not PIR."""
    return False


use_pir_api = in_pir_mode
in_dynamic_or_pir_mode = in_dynamic_mode


class LazyGuard(contextlib.nullcontext[None]):
    """A hint to put off making parameters' values. They are made at once all the same."""


def disable_signal_handler() -> None:
    """Return at once, since Sampan installs no signal handlers."""


def get_cuda_rng_state() -> list[Any]:
    """Return the random state, which all devices share, or nothing if there is no GPU."""
    return get_rng_state() if is_compiled_with_cuda() else []


def set_cuda_rng_state(state_list: list[Any]) -> None:
    """Restore what `get_cuda_rng_state` returned."""
    if state_list:
        set_rng_state(state_list)


__getattr__, __dir__ = _lazy.attach(__name__)
