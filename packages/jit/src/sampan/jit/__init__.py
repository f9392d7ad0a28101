"""Turns dynamic code into graphs."""

from sampan.jit.api import to_static
from sampan.jit.convert_call import not_to_static
from sampan.jit.logging import set_code_level, set_verbosity
from sampan.jit.save_load import TranslatedLayer, load, save
from sampan.jit.static_function import StaticFunction, enable_to_static
from sampan.jit.trace_rules import ignore_module

__all__ = [
    "StaticFunction",
    "TranslatedLayer",
    "enable_to_static",
    "ignore_module",
    "load",
    "not_to_static",
    "save",
    "set_code_level",
    "set_verbosity",
    "to_static",
]
