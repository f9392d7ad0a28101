"""The names of Paddle's compiled module."""

import enum
from typing import Any, NoReturn

from paddle import _lazy, device
from paddle.device import is_compiled_with_rocm, is_compiled_with_xpu
from sampan.core import DenseTensor, DType, Scope, flags
from sampan.core import DType as DataType
from sampan.core.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    Place,
    available_places,
    is_compiled_with_cuda,
)
from sampan.core.random import Generator, default_generator

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "DataType",
    "DenseTensor",
    "EnforceNotMet",
    "LoDTensor",
    "Place",
    "Scope",
    "VarDesc",
    "get_cuda_device_count",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
]

LoDTensor = Tensor = DenseTensor


class LoDTensorArray(list[DenseTensor]):
    """A list of DenseTensors."""


class EnforceNotMet(RuntimeError):
    """The error of a failed check in Paddle's compiled code, which old scripts catch."""


class _Holding(enum.Enum):
    """What a variable holds. Scripts compare its ``type`` with these to choose those to save."""

    LOD_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_TENSOR_ARRAY = 13
    READER = 15
    RAW = 17


class _AnyVarType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, (DType, _Holding))


class VarDesc:
    """Holds `VarType`."""

    class VarType(metaclass=_AnyVarType):
        """The old spellings of the dtypes, and the kinds of variables."""

        BOOL, UINT8, INT8 = DType.BOOL, DType.UINT8, DType.INT8
        INT16, INT32, INT64 = DType.INT16, DType.INT32, DType.INT64
        FP16, BF16, FP32, FP64 = DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64
        COMPLEX64, COMPLEX128 = DType.COMPLEX64, DType.COMPLEX128
        FP8_E4M3FN, FP8_E5M2 = DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2
        LOD_TENSOR = DENSE_TENSOR = _Holding.LOD_TENSOR
        LOD_TENSOR_ARRAY = DENSE_TENSOR_ARRAY = _Holding.LOD_TENSOR_ARRAY
        SELECTED_ROWS, STEP_SCOPES = _Holding.SELECTED_ROWS, _Holding.STEP_SCOPES
        FEED_MINIBATCH, FETCH_LIST = _Holding.FEED_MINIBATCH, _Holding.FETCH_LIST
        READER, RAW = _Holding.READER, _Holding.RAW


_CODES = dict(
    zip(
        [
            "bool",
            "int16",
            "int32",
            "int64",
            "float16",
            "float32",
            "float64",
            "uint8",
            "int8",
            "bfloat16",
            "complex64",
            "complex128",
        ],
        [*range(7), *range(20, 25)],
        strict=True,
    ),
    float8_e4m3fn=32,
    float8_e5m2=33,
)
# Scripts give an op its dtype as the number that Paddle's files have for it.
DType.__int__ = lambda dtype: _CODES[dtype.label]  # type: ignore[attr-defined]

AttrType = enum.IntEnum(
    "AttrType",
    "INT FLOAT STRING INTS FLOATS STRINGS BOOL BOOLS BLOCK LONG BLOCKS LONGS FLOAT64S VAR VARS "
    "FLOAT64 SCALAR SCALARS",
    start=0,
)


def default_cpu_generator() -> Generator:
    """Return the random generator, which all devices share."""
    return default_generator


def default_cuda_generator(device_id: int) -> Generator:
    """Return the random generator, which all devices share."""
    return default_generator


def set_prim_eager_enabled(enabled: bool) -> None:
    """Take a hint. It asks for gradient rules that can be differentiated, and all of them can."""


_set_prim_all_enabled = _set_prim_backward_enabled = set_prim_eager_enabled
_set_prim_forward_enabled = set_prim_eager_enabled


def is_float16_supported(place: Place) -> bool:
    """Return whether a device computes quickly in half precision."""
    return place.backend.has_fast_half


is_bfloat16_supported = is_float16_supported


def supports_bfloat16() -> bool:
    """Return False: there are none of oneDNN's bfloat16 ops."""
    return False


is_compiled_with_mkldnn = supports_bfloat16


class _Flags:
    def __getitem__(self, name: str) -> Any:
        return flags.get_flags(name)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        flags.set_flags({name: value})


def globals() -> _Flags:
    """Return the flags, to read and to set by name."""
    return _Flags()


def get_cuda_device_count() -> int:
    """Return the number of GPUs that tensors can be placed on."""
    return sum(place.is_gpu_place() for place in available_places())


def device_memory_stat_current_value(stat_type: str, device_id: int) -> int:
    """Return the bytes of a GPU that are "Allocated" or "Reserved"."""
    return int(getattr(device, f"memory_{stat_type.lower()}")(device_id))


def device_memory_stat_peak_value(stat_type: str, device_id: int) -> int:
    """Return the most bytes of a GPU that have been "Allocated" or "Reserved"."""
    return int(getattr(device, f"max_memory_{stat_type.lower()}")(device_id))


def __unittest_throw_exception__() -> NoReturn:
    """Raise EnforceNotMet, for code that tests how it handles one."""
    raise EnforceNotMet("This is a test of exception: a test exception.")


__getattr__, __dir__ = _lazy.attach(
    __name__,
    {
        "ProgramDesc": "paddle.base._program_desc",
        "EOFException": "paddle.fluid.core",
        "frombuffer": "paddle._buffers",
        **{name: "paddle.device" for name in device.__all__ if name.startswith("is_compiled")},
    },
)
