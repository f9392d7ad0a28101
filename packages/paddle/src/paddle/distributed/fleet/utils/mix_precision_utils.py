"""Float32 gradients for half-precision parameters, as Fleet spells ``master_grad``.

They stay in ``grad``, where optimizers, clips and scalers find them, so there is no ``main_grad``.
"""

from __future__ import annotations

from typing import Any, TypeVar

from sampan.nn import Layer

__all__ = ["MixPrecisionLayer", "MixPrecisionOptimizer", "MixPrecisionScaler"]

_Given = TypeVar("_Given")


class MixPrecisionLayer(Layer):
    """Has the gradients of ``layers`` summed in float32, whichever half precision is ``dtype``."""

    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        super().__init__()
        if dtype not in ("float16", "bfloat16"):
            raise ValueError(f"MixPrecisionLayer: dtype is {dtype!r}, but must be half precision.")
        self._layers = layers
        for param in layers.parameters():
            param._use_master_grad()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the wrapped layer."""
        return self._layers(*args, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Return the wrapped layer's state, under its own keys."""
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """Load what `state_dict` returned."""
        return self._layers.set_state_dict(*args, **kwargs)


def MixPrecisionOptimizer(optimizer: _Given) -> _Given:
    """Return the optimizer, which applies float32 gradients as it is."""
    return optimizer


def MixPrecisionScaler(scaler: _Given) -> _Given:
    """Return the scaler, which unscales float32 gradients as it is."""
    return scaler
