"""Programs and their parts. Asking for one starts static mode, unless a mode was picked."""

import functools
from collections.abc import Callable
from typing import Any

from paddle import _lazy
from paddle.base import framework as _base
from paddle.base.framework import (
    Block,
    Operator,
    Parameter,
    Program,
    Variable,
    convert_np_dtype_to_dtype_,
    cpu_places,
    cuda_pinned_places,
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
from paddle.fluid._adapting import builds, need_program, session

__all__ = [
    "Block",
    "Operator",
    "ParamBase",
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


switch_main_program = builds(_base.switch_main_program)
switch_startup_program = builds(_base.switch_startup_program)


def _only_in(is_dynamic: bool) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not is_dynamic:
                need_program()
            if in_dygraph_mode() != is_dynamic:
                raise AssertionError(
                    f"{function.__name__} needs {'dynamic' if is_dynamic else 'static'} mode."
                )
            return function(*args, **kwargs)

        return call

    return decorate


dygraph_only, dygraph_not_support = _only_in(True), _only_in(False)


class _Tracer:
    """Switches `layers.dropout` between training and testing, as a Layer's ``eval`` does."""

    @property
    def _train_mode(self) -> bool:
        return session.is_training

    @_train_mode.setter
    def _train_mode(self, mode: bool) -> None:
        session.is_training = bool(mode)

    def train_mode(self) -> None:
        session.is_training = True

    def eval_mode(self) -> None:
        session.is_training = False


def _dygraph_tracer() -> _Tracer | None:
    return _Tracer() if in_dygraph_mode() else None


__getattr__, __dir__ = _lazy.attach(__name__)
