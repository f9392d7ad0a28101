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
from paddle.base.core import LoDTensorArray as LoDTensorArray
from paddle.base.core import __unittest_throw_exception__ as __unittest_throw_exception__
from paddle.base.core import globals as globals
from paddle.fluid._children import (
    _erase_process_pids,
    _set_process_pids,
    _set_process_signal_handler,
    _throw_error_if_process_failed,
)
from paddle.fluid._inference import (
    AnalysisConfig,
    NativeConfig,
    PaddleBuf,
    PaddleDType,
    PaddleTensor,
    create_paddle_predictor,
)
from sampan.core import Tensor as VarBase
from sampan.core import dlpack, flags
from sampan.core.dispatch.modes import using_mode
from sampan.core.dtypes import DTypeLike, as_dtype
from sampan.inference.convert.releases import PADDLE_1_8
from sampan.kernels import set_num_threads as set_num_threads

__all__ = [
    "AnalysisConfig",
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "EnforceNotMet",
    "LoDTensor",
    "LoDTensorArray",
    "NativeConfig",
    "PaddleBuf",
    "PaddleDType",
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


def is_compiled_with_mkldnn() -> bool:
    """Return False: the CPU kernels are Sampan's own."""
    return False


def is_compiled_with_dist() -> bool:
    """Return False: there are no parameter servers."""
    return False


is_compiled_with_brpc = is_compiled_with_dist


def op_support_gpu(op_type: str) -> bool:
    """Return whether there is a GPU, on which every op runs."""
    return is_compiled_with_cuda()


def grad_var_suffix() -> str:
    """Return what follows a variable's name in that of its gradient."""
    return "@GRAD"


def size_of_dtype(dtype: DTypeLike) -> int:
    """Return the bytes in one element."""
    return as_dtype(dtype).itemsize


def from_dlpack(capsule: Any) -> LoDTensor:
    """Return a tensor on the memory of a DLPack capsule."""
    with using_mode(None):
        return LoDTensor(dlpack.from_dlpack(capsule))


def _set_eager_deletion_mode(threshold: float, fraction: float, is_fast: bool) -> None:
    """Take a hint: a plan always frees a variable after its last use."""


__getattr__, __dir__ = _lazy.attach(__name__)
