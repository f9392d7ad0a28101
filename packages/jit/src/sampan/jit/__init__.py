"""Turns dynamic code into graphs."""

from sampan.jit.api import StaticFunction, enable_to_static, to_static
from sampan.jit.calls import not_to_static
from sampan.jit.origins import ignore_module
from sampan.jit.save_load import TranslatedLayer, load, save

__all__ = [
    "StaticFunction",
    "TranslatedLayer",
    "enable_to_static",
    "ignore_module",
    "load",
    "not_to_static",
    "save",
    "to_static",
]
