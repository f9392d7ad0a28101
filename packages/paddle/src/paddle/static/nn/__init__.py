"""Functions that make their own parameters and append a layer to the program."""

from paddle import _lazy
from paddle.static._py_func import py_func
from paddle.static.nn._recommenders import continuous_value_model, data_norm, sparse_embedding
from paddle.static.nn.common import bilinear_tensor_product, embedding, fc, prelu
from paddle.static.nn.control_flow import static_pylayer
from paddle.static.nn.convolution import (
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    deform_conv2d,
)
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
    "continuous_value_model",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "data_norm",
    "deform_conv2d",
    "embedding",
    "fc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "prelu",
    "py_func",
    "sparse_embedding",
    "spectral_norm",
    "static_pylayer",
    "switch_case",
    "while_loop",
]

_SEQUENCE = """concat conv enumerate expand expand_as first_step last_step pad pool reshape reverse
scatter slice softmax unpad"""
_AS_IN_FLUID = ["nce", "row_conv", *(f"sequence_{name}" for name in _SEQUENCE.split())]

__getattr__, __dir__ = _lazy.attach(__name__, dict.fromkeys(_AS_IN_FLUID, "paddle.fluid.layers"))
