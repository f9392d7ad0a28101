"""Whether a classifier is right."""

from __future__ import annotations

from sampan.core import Tensor, no_grad, ops
from sampan.core.arguments import require_tensors
from sampan.core.inference import shapes_match

__all__ = ["top_k_hits"]


def top_k_hits(input: Tensor, label: Tensor, k: int = 1) -> Tensor:
    """Return, for each row of scores, whether its label is among the ``k`` highest."""
    require_tensors("accuracy", input=input, label=label)
    rows = input.shape[:-1]
    if not rows or not any(shapes_match(label.shape, shape) for shape in (rows, [*rows, 1])):
        raise ValueError(
            f"accuracy: input has shape {input.shape} and label has shape {label.shape}, but "
            "there must be one label for each row of scores."
        )
    column = label if label.ndim == input.ndim else label.unsqueeze(-1)
    with no_grad():
        return ops.any(ops.topk(input, k)[1] == column.astype("int64"), -1)
