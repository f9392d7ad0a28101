"""What the layers compute, as functions of their parameters, a family to a module."""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.nn.functional.activation import *
from sampan.nn.functional.attention import *
from sampan.nn.functional.classification import *
from sampan.nn.functional.convolution import *
from sampan.nn.functional.dense import *
from sampan.nn.functional.distance import *
from sampan.nn.functional.dropout import *
from sampan.nn.functional.embedding import *
from sampan.nn.functional.losses import *
from sampan.nn.functional.normalization import *
from sampan.nn.functional.padding import *
from sampan.nn.functional.pooling import *
from sampan.nn.functional.resampling import *
from sampan.nn.functional.softmax import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
