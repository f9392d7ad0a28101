"""Names that stored pickles of tensors refer to."""

from sampan.core.tensor import Tensor, _restore

__all__ = ["Tensor", "_restore"]
