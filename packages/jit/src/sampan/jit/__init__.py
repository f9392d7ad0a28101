"""Turns dynamic code into graphs."""

from sampan.jit._calls import not_to_static
from sampan.jit._files import TranslatedLayer, load, save
from sampan.jit._function import StaticFunction, enable_to_static, to_static
from sampan.jit._origins import ignore_module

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
