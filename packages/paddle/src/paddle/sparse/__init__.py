"""Sparse tensors in COO and CSR layout, in dynamic mode. Their cost follows the stored entries."""

from paddle import _lazy
from paddle.sparse import binary, creation, unary
from paddle.sparse.binary import *
from paddle.sparse.creation import *
from paddle.sparse.unary import *

__all__ = [*binary.__all__, *creation.__all__, *unary.__all__]

__getattr__, __dir__ = _lazy.attach(__name__)
