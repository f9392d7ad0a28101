"""Programs, their parts, and the places that they run on."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from paddle import _lazy
from paddle._modes import in_dynamic_mode as in_dygraph_mode
from sampan.core import Parameter as EagerParamBase
from sampan.core import is_grad_enabled, set_grad_enabled
from sampan.core.dtypes import as_dtype as convert_np_dtype_to_dtype_
from sampan.core.flags import get_flags, set_flags
from sampan.core.places import CPUPlace, CUDAPlace, Place, as_place
from sampan.static import (
    Block,
    Operator,
    Parameter,
    Program,
    Variable,
    default_main_program,
    default_startup_program,
    name_scope,
    program_guard,
)

__all__ = [
    "Block",
    "EagerParamBase",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "convert_np_dtype_to_dtype_",
    "cpu_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "get_flags",
    "grad_var_name",
    "in_dygraph_mode",
    "name_scope",
    "program_guard",
    "set_flags",
]

_Function = TypeVar("_Function")


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """Return ``device_count`` CPU places: by default as many as CPU_NUM says, or else one."""
    count = int(os.environ.get("CPU_NUM", "1")) if device_count is None else device_count
    return [CPUPlace() for _ in range(count)]


def cuda_places(device_ids: int | Sequence[int] | None = None) -> list[CUDAPlace]:
    """Return the places of some GPUs, by default of the first."""
    ids = [device_ids or 0] if device_ids is None or isinstance(device_ids, int) else device_ids
    return [CUDAPlace(number) for number in ids]


@contextlib.contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """Prefer ``device`` for the block's ops. It is a hint: all run on the executor's place."""
    if device and not re.fullmatch(r"cpu|(gpu|xpu)(:(\d+|all))?", device):
        raise ValueError(f"device_guard: device is {device!r}, but must be 'cpu', 'gpu' or 'xpu'.")
    yield


def grad_var_name(var_name: str) -> str:
    """Return the name by which the gradient of a variable is fetched."""
    return f"{var_name}@GRAD"


def _get_var(name: str, program: Program | None = None) -> Variable:
    return (program or default_main_program()).global_block().var(name)


def _current_expected_place() -> Place:
    return as_place(None)


class _Tracer:
    """Paddle's eager recorder, through which libraries read and set the gradient mode."""

    __slots__ = ()

    @property
    def _has_grad(self) -> bool:
        return is_grad_enabled()

    @_has_grad.setter
    def _has_grad(self, mode: bool) -> None:
        set_grad_enabled(mode)


def _dygraph_tracer() -> _Tracer | None:
    return _Tracer() if in_dygraph_mode() else None


def non_static_only(func: _Function) -> _Function:
    """Return ``func`` as it is. Paddle's decorator only forbids calling it on a program."""
    return func


__getattr__, __dir__ = _lazy.attach(__name__)
