"""Functions on tensors that Paddle keeps apart from its stable API."""

from paddle import _lazy

__getattr__, __dir__ = _lazy.attach(__name__)
