"""Collectives and data-parallel training."""

from paddle import _lazy
from paddle.distributed._meshes import *
from paddle.distributed._meshes import __all__ as _meshes
from sampan.dataloader.slots import InMemoryDataset, QueueDataset
from sampan.distributed import *
from sampan.distributed import __all__ as _collectives

__all__ = ["InMemoryDataset", "QueueDataset", "is_available"]
__all__ += _collectives + _meshes


def is_available() -> bool:
    """Return True: a job of one process needs nothing installed."""
    return True


__getattr__, __dir__ = _lazy.attach(__name__, {"stream": "paddle.distributed.communication"})
