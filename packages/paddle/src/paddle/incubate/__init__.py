"""Names that Paddle keeps apart from its stable API."""

from paddle.incubate import autograd

__all__ = ["autograd"]
