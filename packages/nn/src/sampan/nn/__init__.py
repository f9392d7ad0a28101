"""Layers, their functional forms, and the initializers of their parameters."""

from typing import TYPE_CHECKING

from sampan.nn import functional as functional
from sampan.nn import initializer as initializer
from sampan.nn import layers
from sampan.nn.layer import Layer as Layer
from sampan.nn.layers import *
from sampan.nn.parameters import ParamAttr as ParamAttr
from sampan.nn.parameters import create_parameter as create_parameter

# Type checkers cannot follow this, and read the imports instead.
if not TYPE_CHECKING:
    __all__ = ["Layer", "ParamAttr", "create_parameter", "functional", "initializer"]
    __all__ += layers.__all__
