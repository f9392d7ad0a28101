"""Gathers the names that `sampan.nn.functional` offers."""

from typing import TYPE_CHECKING

from sampan.nn.functional.activation import *
from sampan.nn.functional.attention import *
from sampan.nn.functional.beam_search import *
from sampan.nn.functional.conv import *
from sampan.nn.functional.distance import *
from sampan.nn.functional.dropout import *
from sampan.nn.functional.embedding import *
from sampan.nn.functional.linear import *
from sampan.nn.functional.loss.classification import *
from sampan.nn.functional.loss.ctc import *
from sampan.nn.functional.loss.likelihood import *
from sampan.nn.functional.loss.margin import *
from sampan.nn.functional.loss.regression import *
from sampan.nn.functional.norm import *
from sampan.nn.functional.padding import *
from sampan.nn.functional.pooling import *
from sampan.nn.functional.sequence import *
from sampan.nn.functional.vision import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
