"""Names that Paddle keeps apart from its stable API."""

from paddle import _lazy
from paddle.incubate import autograd, optimizer
from paddle.incubate.optimizer import LookAhead, ModelAverage

__all__ = ["LookAhead", "ModelAverage", "autograd", "optimizer"]

__getattr__, __dir__ = _lazy.attach(__name__)
