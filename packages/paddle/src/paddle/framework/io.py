"""Saving and loading, where libraries import them from."""

from paddle._files import load, save
from sampan.core import Parameter as EagerParamBase

__all__ = ["load", "save"]
