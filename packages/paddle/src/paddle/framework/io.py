"""Saving and loading, where libraries import them from."""

from paddle import _lazy
from paddle._files import load, save
from sampan.core import Parameter as EagerParamBase

__all__ = ["load", "save"]


__getattr__, __dir__ = _lazy.attach(__name__)
