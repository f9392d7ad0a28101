"""Layers, and the gradient clipping that Paddle keeps beside them."""

import re
from typing import TYPE_CHECKING

from paddle import _layer_helpers, _layer_keywords, _layer_methods, _lazy
from paddle.nn import functional, initializer, utils
from sampan import core
from sampan.nn import Layer, LayerDict, LayerList, layers
from sampan.nn.layers import *
from sampan.nn.layers.transformer import ACTIVATION_MODULES as _ACTIVATION_MODULES
from sampan.optimizer import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue

Module, ModuleDict, ModuleList = Layer, LayerDict, LayerList
# Libraries add their own activations to that module, and then name them.
_ACTIVATION_MODULES.append(functional)


class _AnyParameter(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, core.Parameter)

    def __call__(cls, data: core.Tensor, requires_grad: bool = True) -> core.Parameter:
        return core.Parameter(data, trainable=requires_grad)


class Parameter(metaclass=_AnyParameter):
    """``Parameter(data, requires_grad=True)`` makes a parameter, under PyTorch's signature."""


if not TYPE_CHECKING:
    # PyTorch spells these with a small d.
    _SMALL_D = {
        name[:-1] + "d": globals()[name]
        for name in layers.__all__
        if re.fullmatch(r"(AdaptiveMaxPool|Conv|LPPool|\w+Pad)\dD", name)
    }
    globals().update(_SMALL_D)
    __all__ = [
        "ClipGradByGlobalNorm",
        "ClipGradByNorm",
        "ClipGradByValue",
        "Layer",
        "Module",
        "ModuleDict",
        "ModuleList",
        "Parameter",
        "SyncBatchNorm",
        *layers.__all__,
        *_SMALL_D,
    ]

__getattr__, __dir__ = _lazy.attach(__name__, {"SyncBatchNorm": "sampan.distributed"})
