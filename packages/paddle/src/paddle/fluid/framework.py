"""Programs and their parts. Asking for one starts static mode, unless a mode was picked."""

from typing import Any

from paddle import _lazy
from paddle.base import framework as _base
from paddle.base.framework import (
    Block,
    Operator,
    Parameter,
    Program,
    convert_np_dtype_to_dtype_,
    cpu_places,
    cuda_places,
    device_guard,
    get_flags,
    grad_var_name,
    in_dygraph_mode,
    name_scope,
    set_flags,
)
from paddle.base.framework import EagerParamBase as ParamBase
from paddle.base.framework import _current_expected_place as _current_expected_place
from paddle.fluid._adapting import builds

__all__ = [
    "Block",
    "Operator",
    "ParamBase",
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
    "require_version",
    "set_flags",
]

default_main_program = builds(_base.default_main_program)
default_startup_program = builds(_base.default_startup_program)
program_guard = builds(_base.program_guard)
_get_var = builds(_base._get_var)


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the range has Paddle 1.8, or else the version that `paddle` announces."""
    from paddle.utils import _numbers, require_version

    if not _numbers(min_version) <= _numbers("1.8.5") <= _numbers(max_version or "1.8.5"):
        require_version(min_version, max_version)


class _AnyVariable(type):
    """Makes every variable count as a `fluid` one."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _base.Variable)

    def __call__(cls, block: Block, *args: Any, **kwargs: Any) -> _base.Variable:
        return block.create_var(*args, **kwargs)


class Variable(_base.Variable, metaclass=_AnyVariable):
    """A variable. Paddle 1.8's constructor takes the block that it is added to."""


__getattr__, __dir__ = _lazy.attach(__name__)
