"""Runs saved models."""

from __future__ import annotations

import enum

from paddle import _lazy
from paddle.version import full_version
from sampan import kernels
from sampan.core import DType

with kernels.deferring_gc():
    from sampan.inference import Config, PrecisionType, Predictor, create_predictor
    from sampan.inference import Handle as Tensor

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_trt_compile_version",
    "get_trt_runtime_version",
    "get_version",
]

DataType = DType


class PlaceType(enum.Enum):
    """The kinds of device."""

    UNK = -1
    CPU = 0
    GPU = 1


class PredictorPool:
    """A predictor for each of ``size`` threads."""

    def __init__(self, config: Config, size: int = 1) -> None:
        first = create_predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        """Return one of them."""
        return self._predictors[index]

    retrive = retrieve


def get_num_bytes_of_data_type(dtype: DType) -> int:
    """Return the size of one element."""
    return dtype.itemsize


def get_version() -> str:
    """Return the version of Paddle's API."""
    return f"version: {full_version}"


def get_trt_compile_version() -> tuple[int, int, int]:
    """Return zeros, as a build without TensorRT does."""
    return 0, 0, 0


get_trt_runtime_version = get_trt_compile_version

__getattr__, __dir__ = _lazy.attach(__name__)
