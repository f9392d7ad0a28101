"""Every op, a family to a module. Importing this package also gives Tensor its methods.

A family's ``__all__`` holds the functions of Paddle's top level. Its other names without an
underscore serve the layers above.
"""

from typing import TYPE_CHECKING

from sampan.core.ops.assertions import *
from sampan.core.ops.binary import *
from sampan.core.ops.complex import *
from sampan.core.ops.concat_split import *
from sampan.core.ops.copy import *
from sampan.core.ops.creation import *
from sampan.core.ops.einsum import *
from sampan.core.ops.fill import *
from sampan.core.ops.fused.elementwise import *
from sampan.core.ops.fused.nhwc import *
from sampan.core.ops.fused.optimizer import *
from sampan.core.ops.gather_scatter import *
from sampan.core.ops.indexing import *
from sampan.core.ops.inplace import *
from sampan.core.ops.logic import *
from sampan.core.ops.manipulation import *
from sampan.core.ops.matmul import *
from sampan.core.ops.nn.activation import *
from sampan.core.ops.nn.conv import *
from sampan.core.ops.nn.dropout import *
from sampan.core.ops.nn.embedding import *
from sampan.core.ops.nn.norm import *
from sampan.core.ops.nn.pool import *
from sampan.core.ops.nn.softmax import *
from sampan.core.ops.norms import *
from sampan.core.ops.pad import *
from sampan.core.ops.random import *
from sampan.core.ops.reduction import *
from sampan.core.ops.scan import *
from sampan.core.ops.search import *
from sampan.core.ops.shape import *
from sampan.core.ops.sizes import *
from sampan.core.ops.special import *
from sampan.core.ops.statistics import *
from sampan.core.ops.strided import *
from sampan.core.ops.subscript import *
from sampan.core.ops.unary import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
