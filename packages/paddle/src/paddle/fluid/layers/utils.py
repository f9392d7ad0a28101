"""Nests and sizes, where Paddle 1 kept them."""

from paddle.utils.layers_utils import *
from paddle.utils.layers_utils import __all__ as __all__
