"""Paddle 1.8's extras."""

from paddle import _lazy

__getattr__, __dir__ = _lazy.attach(__name__)
