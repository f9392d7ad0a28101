"""Programs, their parts, and the places that they run on."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from paddle import _lazy
from paddle._modes import in_dynamic_mode as in_dygraph_mode
from sampan import static
from sampan.core import Parameter as EagerParamBase
from sampan.core import Tensor, is_grad_enabled, set_grad_enabled
from sampan.core.dtypes import as_dtype as convert_np_dtype_to_dtype_
from sampan.core.flags import get_flags, set_flags
from sampan.core.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    Place,
    as_place,
    set_device,
    using_device,
)
from sampan.static import (
    Block,
    Operator,
    Program,
    default_main_program,
    default_startup_program,
    name_scope,
    program_guard,
)
from sampan.static.control_flow.tensor_array import TensorArray
from sampan.static.program import switch_programs

__all__ = [
    "Block",
    "EagerParamBase",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "convert_np_dtype_to_dtype_",
    "cpu_places",
    "cuda_pinned_places",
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


class _AnyVariable(type):
    """Makes every variable count as one of the class, and in dynamic mode every tensor."""

    def __instancecheck__(cls, instance: object) -> bool:
        eager, built = (
            (EagerParamBase, ()) if cls.__name__ == "Parameter" else (Tensor, TensorArray)
        )
        return isinstance(instance, eager if in_dygraph_mode() else (cls.__bases__[0], built))

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, cls.__bases__[0])

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.__bases__[0]

    def __hash__(cls) -> int:
        return hash(cls.__bases__[0])

    def __call__(cls, block: Block, *args: Any, **kwargs: Any) -> Any:
        return getattr(block, "create_parameter" if cls.__name__ == "Parameter" else "create_var")(
            *args, **kwargs
        )


if TYPE_CHECKING:
    from sampan.static import Parameter, Variable
else:

    class Variable(static.Variable, metaclass=_AnyVariable):
        """A variable. Paddle's constructor takes the block that it is added to."""

    class Parameter(static.Parameter, metaclass=_AnyVariable):
        """A trainable variable. Paddle's constructor takes the block that it is added to."""


def switch_main_program(program: Program) -> Program:
    """Make ``program`` the default main program, and return the last."""
    return switch_programs(program, None)[0]


def switch_startup_program(program: Program) -> Program:
    """Make ``program`` the default startup program, and return the last."""
    return switch_programs(None, program)[1]


def dtype_is_floating(dtype: Any) -> bool:
    """Return whether a dtype is a floating-point one."""
    return convert_np_dtype_to_dtype_(dtype).is_floating_point


def _manual_program_seed(seed: int) -> None:
    default_main_program().random_seed = default_startup_program().random_seed = seed


_set_expected_place, _dygraph_place_guard = set_device, using_device


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    """Return ``device_count`` CPU places: by default as many as CPU_NUM says, or else one."""
    count = int(os.environ.get("CPU_NUM", "1")) if device_count is None else device_count
    return [CPUPlace() for _ in range(count)]


def cuda_pinned_places(device_count: int | None = None) -> list[CUDAPinnedPlace]:
    """Return as many places in pinned memory as `cpu_places` would."""
    return [CUDAPinnedPlace() for _ in cpu_places(device_count)]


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
