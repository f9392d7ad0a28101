"""Layers, and the gradient clipping that Paddle keeps beside them."""

from typing import TYPE_CHECKING

from paddle import _lazy
from paddle.nn import functional, initializer, utils
from sampan.nn import Layer, layers
from sampan.nn.layers import *
from sampan.optimizer import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue

if not TYPE_CHECKING:
    __all__ = [
        "ClipGradByGlobalNorm",
        "ClipGradByNorm",
        "ClipGradByValue",
        "Layer",
        "SyncBatchNorm",
        *layers.__all__,
    ]

__getattr__, __dir__ = _lazy.attach(__name__, {"SyncBatchNorm": "sampan.distributed"})
