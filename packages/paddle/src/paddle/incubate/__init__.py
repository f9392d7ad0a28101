"""Names that Paddle keeps apart from its stable API."""

from paddle.incubate import autograd, optimizer

__all__ = ["autograd", "optimizer"]
