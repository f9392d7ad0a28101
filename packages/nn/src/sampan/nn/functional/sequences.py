"""Functions on batches of sequences."""

from sampan.core.ops.sequences import sequence_mask
from sampan.core.ops.tagging import gather_tree

__all__ = ["gather_tree", "sequence_mask"]
