"""Gives some layers' constructors the keywords that Paddle 3.3 takes from PyTorch."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from sampan.nn import Layer, layers

# Each alias, and the parameter that it stands for.
_ALIASES = {
    "AdaptiveMaxPool1D AdaptiveMaxPool2D AdaptiveMaxPool3D": {"return_indices": "return_mask"},
    "CosineSimilarity GLU": {"dim": "axis"},
    "Fold": {
        name: f"{name}s" for name in ("output_size", "kernel_size", "dilation", "padding", "stride")
    },
    "GroupNorm LayerNorm PairwiseDistance": {"eps": "epsilon"},
    "Hardshrink Softshrink": {"lambd": "threshold"},
    "LayerDict LayerList": {"modules": "sublayers"},
}
_BOTH = "weight_attr", "bias_attr"
# Each switch, and the parameters that it leaves out when it is off. These layers can be placed too.
_SWITCHES: dict[str, dict[str, tuple[str, ...]]] = {
    "Conv1D Conv2D Conv3D": {"bias": ("bias_attr",)},
    "Embedding": {},
    "GroupNorm": {"affine": _BOTH},
    "LayerNorm": {"elementwise_affine": _BOTH, "bias": ("bias_attr",)},
}


def _take_aliases(kind: Any, aliases: Mapping[str, str]) -> None:
    @functools.wraps(init := kind.__init__)
    def __init__(self: Layer, *args: Any, **kwargs: Any) -> None:
        for alias in aliases.keys() & kwargs.keys():
            if (name := aliases[alias]) in kwargs:
                raise TypeError(f"{kind.__name__}: give {alias} or {name}, and not both.")
            kwargs[name] = kwargs.pop(alias)
        init(self, *args, **kwargs)

    kind.__init__ = __init__


def _take_switches(kind: Any, switches: Mapping[str, tuple[str, ...]]) -> None:
    @functools.wraps(init := kind.__init__)
    def __init__(
        self: Layer, *args: Any, device: Any = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        for switch, names in switches.items():
            if not kwargs.pop(switch, True):
                kwargs.update(dict.fromkeys(names, False))
        init(self, *args, **kwargs)
        if device is not None or dtype is not None:
            self.to(device, dtype)

    kind.__init__ = __init__


def _take_table(kind: Any) -> None:
    @functools.wraps(init := kind.__init__)
    def __init__(
        self: Any, *args: Any, _weight: Any = None, _freeze: bool = False, **kwargs: Any
    ) -> None:
        init(self, *args, **kwargs)
        if _weight is not None:
            if _weight.shape != self.weight.shape:
                raise ValueError(
                    f"Embedding: _weight has shape {_weight.shape}, not {self.weight.shape}."
                )
            self.weight.data = _weight
        if _freeze:
            self.weight.stop_gradient = True

    kind.__init__ = __init__


for _names, _aliases in _ALIASES.items():
    for _name in _names.split():
        _take_aliases(getattr(layers, _name), _aliases)
for _names, _switches in _SWITCHES.items():
    for _name in _names.split():
        _take_switches(getattr(layers, _name), _switches)
_take_table(layers.Embedding)
