"""Turns dynamic code into graphs."""

from sampan.jit._calls import not_to_static
from sampan.jit._function import StaticFunction, enable_to_static, to_static
from sampan.jit._origins import ignore_module

__all__ = ["StaticFunction", "enable_to_static", "ignore_module", "not_to_static", "to_static"]
