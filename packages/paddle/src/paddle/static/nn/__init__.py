"""Functions that make their own parameters and append a layer to the program."""

from paddle.static.nn.common import embedding, fc, prelu
from paddle.static.nn.convolution import conv2d, conv2d_transpose, conv3d, conv3d_transpose
from paddle.static.nn.normalization import batch_norm, group_norm, instance_norm, layer_norm

__all__ = [
    "batch_norm",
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
]
