"""Paddle 1.8's names for the predictor."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.inference import Config, Predictor

__all__ = [
    "AnalysisConfig",
    "NativeConfig",
    "PaddleBuf",
    "PaddleDType",
    "PaddleTensor",
    "create_paddle_predictor",
]

AnalysisConfig = Config


_NO_DATA = np.zeros(0, "float32")


@dataclasses.dataclass
class NativeConfig:
    """The oldest settings of a predictor. The last two are hints."""

    model_dir: str = ""
    prog_file: str = ""
    param_file: str = ""
    use_gpu: bool = False
    device: int = 0
    fraction_of_gpu_memory: float = -1.0
    specify_input_name: bool = False

    def _as_config(self) -> Config:
        config = (
            Config(self.model_dir) if self.model_dir else Config(self.prog_file, self.param_file)
        )
        if self.use_gpu:
            config.enable_use_gpu(0, self.device)
        return config


class PaddleDType(enum.Enum):
    """The dtypes of a PaddleTensor."""

    FLOAT32 = "float32"
    INT64 = "int64"
    INT32 = "int32"


class PaddleBuf:
    """A tensor's numbers, end to end."""

    def __init__(self, data: Any = ()) -> None:
        self.reset(data)

    def reset(self, data: Any) -> None:
        """Hold other numbers."""
        self._array = np.ravel(data)

    def tolist(self, dtype: str) -> list[Any]:
        """Return the numbers in a dtype."""
        numbers: list[Any] = self._array.astype(dtype).tolist()
        return numbers

    float_data = functools.partialmethod(tolist, "float32")
    int64_data = functools.partialmethod(tolist, "int64")
    int32_data = functools.partialmethod(tolist, "int32")


class PaddleTensor:
    """An array with a name and a LoD. Its ``data``, ``shape`` and ``dtype`` can be set instead."""

    shape: Sequence[int] = ()

    def __init__(
        self,
        data: Any = _NO_DATA,
        name: str = "",
        lod: Sequence[Sequence[int]] = (),
        copy: bool = True,
    ) -> None:
        array = np.array(data) if copy else np.asarray(data)
        self.data, self.shape, self.name, self.lod = PaddleBuf(array), list(array.shape), name, lod
        self.dtype: Any = PaddleDType.__members__.get(array.dtype.name.upper(), array.dtype)

    def as_ndarray(self) -> np.ndarray[Any, Any]:
        """Return the array."""
        return np.asarray(self.data._array, getattr(self.dtype, "value", self.dtype)).reshape(
            self.shape
        )


class _Predictor(Predictor):
    get_input_tensor, get_output_tensor = Predictor.get_input_handle, Predictor.get_output_handle

    def zero_copy_run(self) -> None:
        super().run()

    def run(self, inputs: Any = None) -> list[PaddleTensor]:
        for name, given in zip(self.get_input_names(), inputs, strict=True):
            handle = self.get_input_handle(given.name or name)
            handle.copy_from_cpu(given.as_ndarray())
            handle.set_lod(given.lod)
        super().run()
        handles = map(self.get_output_handle, self.get_output_names())
        return [
            PaddleTensor(each.copy_to_cpu(), each.name(), each.lod(), False) for each in handles
        ]


def create_paddle_predictor(config: Config | NativeConfig) -> Predictor:
    """Return a predictor whose `run` takes and returns PaddleTensors."""
    return _Predictor(config._as_config() if isinstance(config, NativeConfig) else config)
