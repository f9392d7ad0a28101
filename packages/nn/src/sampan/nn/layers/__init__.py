"""Every built-in layer, a family to a module."""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.nn.layers.activation import *
from sampan.nn.layers.attention import *
from sampan.nn.layers.batch_norm import *
from sampan.nn.layers.cells import *
from sampan.nn.layers.containers import *
from sampan.nn.layers.convolution import *
from sampan.nn.layers.decoding import *
from sampan.nn.layers.dense import *
from sampan.nn.layers.dropout import *
from sampan.nn.layers.embedding import *
from sampan.nn.layers.hierarchies import *
from sampan.nn.layers.losses import *
from sampan.nn.layers.margins import *
from sampan.nn.layers.noise import *
from sampan.nn.layers.normalization import *
from sampan.nn.layers.padding import *
from sampan.nn.layers.patches import *
from sampan.nn.layers.pooling import *
from sampan.nn.layers.recurrent import *
from sampan.nn.layers.reparametrizing import *
from sampan.nn.layers.resampling import *
from sampan.nn.layers.reshaping import *
from sampan.nn.layers.softmax import *
from sampan.nn.layers.transformer import *
from sampan.nn.layers.unrolling import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
