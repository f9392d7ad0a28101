"""Every op, a family to a module. Importing this package also gives Tensor its methods.

A family's ``__all__`` holds the functions of Paddle's top level. Its other names without an
underscore serve the layers above.
"""

from typing import TYPE_CHECKING

from sampan.core.families import public_names
from sampan.core.ops.activations import *
from sampan.core.ops.arithmetic import *
from sampan.core.ops.assembling import *
from sampan.core.ops.boxes import *
from sampan.core.ops.broadcasting import *
from sampan.core.ops.cells import *
from sampan.core.ops.chains import *
from sampan.core.ops.channels_last import *
from sampan.core.ops.checks import *
from sampan.core.ops.complex_numbers import *
from sampan.core.ops.convolution import *
from sampan.core.ops.copying import *
from sampan.core.ops.counting import *
from sampan.core.ops.creation import *
from sampan.core.ops.cutting import *
from sampan.core.ops.diagonals import *
from sampan.core.ops.dropout import *
from sampan.core.ops.editing import *
from sampan.core.ops.einstein import *
from sampan.core.ops.elementary import *
from sampan.core.ops.embedding import *
from sampan.core.ops.filling import *
from sampan.core.ops.gamma import *
from sampan.core.ops.gathering import *
from sampan.core.ops.grids import *
from sampan.core.ops.histograms import *
from sampan.core.ops.indexing import *
from sampan.core.ops.interpolation import *
from sampan.core.ops.joining import *
from sampan.core.ops.logic import *
from sampan.core.ops.losses import *
from sampan.core.ops.matrix import *
from sampan.core.ops.multilinear import *
from sampan.core.ops.normalization import *
from sampan.core.ops.norms import *
from sampan.core.ops.numbers import *
from sampan.core.ops.offsets import *
from sampan.core.ops.padding import *
from sampan.core.ops.pooling import *
from sampan.core.ops.products import *
from sampan.core.ops.quantiles import *
from sampan.core.ops.ranges import *
from sampan.core.ops.rearranging import *
from sampan.core.ops.recurrences import *
from sampan.core.ops.reduction import *
from sampan.core.ops.regions import *
from sampan.core.ops.rounding import *
from sampan.core.ops.sampling import *
from sampan.core.ops.scaling import *
from sampan.core.ops.scans import *
from sampan.core.ops.scattering import *
from sampan.core.ops.searching import *
from sampan.core.ops.sequences import *
from sampan.core.ops.sizes import *
from sampan.core.ops.slicing import *
from sampan.core.ops.softmax import *
from sampan.core.ops.special import *
from sampan.core.ops.subscripts import *
from sampan.core.ops.tagging import *
from sampan.core.ops.trigonometry import *
from sampan.core.ops.updates import *
from sampan.core.ops.variates import *
from sampan.core.ops.views import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = public_names(__name__)
