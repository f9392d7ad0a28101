"""A learned table of vectors."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor
from sampan.core.state import initialize
from sampan.nn.functional.embedding import embedding
from sampan.nn.layer import Layer
from sampan.nn.parameters import ParamAttrLike

__all__ = ["Embedding"]


class Embedding(Layer):
    """Maps each id below ``num_embeddings`` to a vector of ``embedding_dim`` elements.

    Args:
        num_embeddings, embedding_dim: The table's rows and columns.
        padding_idx: An id that gives zeros and takes no gradient. Its row starts as zeros.
        max_norm, norm_type, scale_grad_by_freq, sparse: As in `functional.embedding`.
        weight_attr: A `ParamAttr` for the table.

    >>> paddle.nn.Embedding(100, 8)(paddle.to_tensor([[4, 7, 4]])).shape
    [1, 3, 8]
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: Any = 2.0,
        *,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        weight_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if isinstance(
            max_norm, bool
        ):  # Paddle 2 has `sparse` and `weight_attr` in these positions.
            max_norm, sparse = None, sparse or max_norm
            if not isinstance(norm_type, float):
                norm_type, weight_attr = 2.0, norm_type
        if num_embeddings <= 0 or embedding_dim <= 0:
            raise ValueError(
                f"Embedding: num_embeddings is {num_embeddings} and embedding_dim is "
                f"{embedding_dim}, but both must be greater than 0."
            )
        if padding_idx is not None and not -num_embeddings <= padding_idx < num_embeddings:
            raise ValueError(
                f"Embedding: padding_idx is {padding_idx}, but must be in "
                f"[{-num_embeddings}, {num_embeddings})."
            )
        self._num_embeddings, self._embedding_dim = num_embeddings, embedding_dim
        self._padding_idx, self._max_norm, self._norm_type = padding_idx, max_norm, norm_type
        self._sparse, self._scale_grad_by_freq = sparse, scale_grad_by_freq
        self._weight_attr, self._name = weight_attr, name
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding_idx is not None:
            initialize(self.weight, self._with_zero_padding)

    def _with_zero_padding(self) -> Tensor:
        table = self.weight.detach().clone()
        table[self._padding_idx] = 0.0
        return table

    def forward(self, x: Tensor) -> Tensor:
        """Return the vector of each id in ``x``, along a new last axis."""
        return embedding(
            x,
            self.weight,
            self._padding_idx,
            self._max_norm,
            self._norm_type,
            self._sparse,
            self._scale_grad_by_freq,
        )

    def extra_repr(self) -> str:
        """Return the sizes and the settings."""
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return (
            f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}, "
            f"scale_grad_by_freq={self._scale_grad_by_freq}"
        )
