"""Paddle 1.8's experiments."""

from paddle import _lazy

__getattr__, __dir__ = _lazy.attach(__name__)
