"""Names that Paddle keeps apart from its stable API."""

from paddle import _lazy
from paddle.incubate import autograd, optimizer
from paddle.incubate._losses import identity_loss
from paddle.incubate._masked_softmax import softmax_mask_fuse, softmax_mask_fuse_upper_triangle
from paddle.incubate.optimizer import LookAhead, ModelAverage

__all__ = [
    "LookAhead",
    "ModelAverage",
    "autograd",
    "identity_loss",
    "optimizer",
    "softmax_mask_fuse",
    "softmax_mask_fuse_upper_triangle",
]

__getattr__, __dir__ = _lazy.attach(
    __name__,
    {f"segment_{kind}": "paddle.geometric" for kind in ("max", "mean", "min", "sum")},
)
