"""Functions that make their own parameters and append a layer to the program."""

from paddle import _lazy
from paddle.static._py_func import py_func
from paddle.static.nn.common import bilinear_tensor_product, embedding, fc, prelu
from paddle.static.nn.convolution import conv2d, conv2d_transpose, conv3d, conv3d_transpose
from paddle.static.nn.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    spectral_norm,
)
from sampan.static import case, cond, switch_case, while_loop

__all__ = [
    "batch_norm",
    "bilinear_tensor_product",
    "case",
    "cond",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "embedding",
    "fc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "prelu",
    "py_func",
    "spectral_norm",
    "switch_case",
    "while_loop",
]

__getattr__, __dir__ = _lazy.attach(__name__)
