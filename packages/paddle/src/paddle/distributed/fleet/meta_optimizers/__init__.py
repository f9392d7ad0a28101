"""Optimizers for kinds of parallelism that are not offered. Libraries test for their classes."""

from paddle import _lazy

__getattr__, __dir__ = _lazy.attach(__name__)
