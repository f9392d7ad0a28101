"""What the layers compute, as functions of their parameters, a family to a module."""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.core.functional.activation import *
from sampan.core.functional.convolution import *
from sampan.core.functional.normalization import *
from sampan.core.functional.padding import *
from sampan.core.functional.patches import *
from sampan.core.functional.pooling import *
from sampan.core.functional.resampling import *
from sampan.nn.functional.alignment import *
from sampan.nn.functional.attention import *
from sampan.nn.functional.classification import *
from sampan.nn.functional.dense import *
from sampan.nn.functional.distance import *
from sampan.nn.functional.dropout import *
from sampan.nn.functional.embedding import *
from sampan.nn.functional.likelihoods import *
from sampan.nn.functional.losses import *
from sampan.nn.functional.margins import *
from sampan.nn.functional.noise import *
from sampan.nn.functional.pools import *
from sampan.nn.functional.sequences import *
from sampan.nn.functional.softmax import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(public_names(__name__) + public_names("sampan.core.functional"))
