"""The names of Paddle 1.8's compiled module."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from paddle import _lazy, _legacy_C_ops
from paddle._refusals import absence
from paddle.base.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    EnforceNotMet,
    Place,
    Scope,
    VarDesc,
    get_cuda_device_count,
    is_compiled_with_cuda,
)
from paddle.base.core import DenseTensor as LoDTensor
from paddle.base.core import DenseTensor as Tensor
from paddle.base.core import __unittest_throw_exception__ as __unittest_throw_exception__
from paddle.fluid._children import (
    _erase_process_pids,
    _set_process_pids,
    _set_process_signal_handler,
    _throw_error_if_process_failed,
)
from paddle.fluid._inference import AnalysisConfig, PaddleTensor, create_paddle_predictor
from sampan.core import Tensor as VarBase
from sampan.inference.convert.releases import PADDLE_1_8

__all__ = [
    "AnalysisConfig",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "EnforceNotMet",
    "LoDTensor",
    "PaddleTensor",
    "Place",
    "Scope",
    "Tensor",
    "VarBase",
    "VarDesc",
    "create_paddle_predictor",
    "get_cuda_device_count",
    "is_compiled_with_cuda",
]


class _Ops:
    """Paddle 1.8's ops by name, called as those of `paddle._legacy_C_ops` are."""

    def __getattr__(self, name: str) -> Any:
        if (op := _legacy_C_ops._find(name, PADDLE_1_8)) is None:
            raise absence(f"{__name__}.ops", name)
        return op


ops = _Ops()


class EOFException(Exception):
    """The end of a program's data, which old training loops catch."""


def _create_loaded_parameter(variables: Iterable[VarBase], scope: Scope, executor: object) -> None:
    """Make room in ``scope`` for the variables, before their values are set."""
    for variable in variables:
        scope.var(variable.name).get_tensor().set(np.zeros(variable.shape, variable.dtype.numpy))


__getattr__, __dir__ = _lazy.attach(__name__)
