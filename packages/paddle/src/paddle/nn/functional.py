"""Layers as functions."""

from typing import TYPE_CHECKING

from sampan.nn.functional import *

if not TYPE_CHECKING:
    from sampan.nn.functional import __all__ as __all__
