"""Marks a tensor inside ``forward`` that is to be quantized."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.nn import Layer


class Stub(Layer):
    """Returns its input. Quantizing puts ``observer`` here, or else the configured one."""

    def __init__(self, observer: Any = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input``."""
        return input


class QuanterStub(Layer):
    """What a Stub becomes."""

    def __init__(self, layer: Stub, q_config: Any) -> None:
        super().__init__()
        factory = layer._observer or q_config.activation
        self._observer = factory and factory._instance(layer)

    def forward(self, input: Tensor) -> Any:
        """Pass ``input`` through the observer."""
        return input if self._observer is None else self._observer(input)
