"""Paddle 1.8's names for the predictor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.inference import Config, Predictor

__all__ = ["AnalysisConfig", "PaddleTensor", "create_paddle_predictor"]

AnalysisConfig = Config


class PaddleTensor:
    """An array with a name and a LoD."""

    def __init__(
        self, data: Any = (), name: str = "", lod: Sequence[Sequence[int]] = (), copy: bool = True
    ) -> None:
        self._array, self.name, self.lod = np.array(data) if copy else np.asarray(data), name, lod

    @property
    def shape(self) -> list[int]:
        """The array's shape."""
        return list(self._array.shape)

    def as_ndarray(self) -> np.ndarray[Any, Any]:
        """Return the array."""
        return self._array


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


def create_paddle_predictor(config: Config) -> Predictor:
    """Return a predictor whose `run` takes and returns PaddleTensors."""
    return _Predictor(config)
