"""Names that Paddle keeps apart from its stable API."""

from paddle.incubate import autograd, optimizer
from paddle.incubate.optimizer import LookAhead, ModelAverage

__all__ = ["LookAhead", "ModelAverage", "autograd", "optimizer"]
