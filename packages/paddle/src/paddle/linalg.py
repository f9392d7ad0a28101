"""Linear algebra."""

from typing import TYPE_CHECKING

from paddle import _keywords, _lazy
from paddle._synonyms import matrix_transpose
from sampan.core import linalg as _linalg
from sampan.core.linalg import *
from sampan.core.ops import cross, diagonal, matmul, norm, vecdot

inverse = _linalg.inv

if not TYPE_CHECKING:
    __all__ = [
        *_linalg.__all__,
        "cross",
        "diagonal",
        "matmul",
        "matrix_transpose",
        "norm",
        "vecdot",
    ]
    _keywords.respell(globals(), __all__)

__getattr__, __dir__ = _lazy.attach(__name__)
