"""Layers whose weights a group would share out. In a group of one they are the plain layers."""

from __future__ import annotations

from paddle import _layer_methods
from paddle.distributed.fleet.layers.mpu.mp_ops import require_alone
from sampan import nn
from sampan.core import Tensor
from sampan.distributed import Group
from sampan.nn.functional import cross_entropy
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "ColumnParallelLinear",
    "ParallelCrossEntropy",
    "RowParallelLinear",
    "VocabParallelEmbedding",
]


class ColumnParallelLinear(nn.Linear):
    """A Linear whose columns belong to a group of ranks. Only a group of one is offered.

    Args:
        in_features, out_features, weight_attr: As in `Linear`.
        has_bias: Whether there is a bias. By default there is none.
        gather_output, fuse_matmul_bias: They make no difference on one rank.
        mp_group: The group.

    >>> layer = paddle.distributed.fleet.meta_parallel.ColumnParallelLinear(4, 2, has_bias=True)
    >>> layer(paddle.ones([3, 4])).shape
    [3, 2]
    """

    is_mp, world_size = False, 1

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        has_bias: bool | None = None,
        gather_output: bool = True,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        require_alone(type(self).__name__, mp_group)
        super().__init__(in_features, out_features, weight_attr, bool(has_bias), name)
        self.gather_output = gather_output


class RowParallelLinear(nn.Linear):
    """A Linear. ``input_is_parallel`` and ``fuse_matmul_bias`` make no difference on one rank."""

    is_mp, world_size = False, 1

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        has_bias: bool = True,
        input_is_parallel: bool = False,
        fuse_matmul_bias: bool = False,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        require_alone(type(self).__name__, mp_group)
        super().__init__(in_features, out_features, weight_attr, bool(has_bias), name)
        self.input_is_parallel = input_is_parallel


class VocabParallelEmbedding(nn.Embedding):
    """An Embedding."""

    is_mp, world_size = False, 1

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        weight_attr: ParamAttrLike = None,
        mp_group: Group | None = None,
        name: str | None = None,
    ) -> None:
        require_alone("VocabParallelEmbedding", mp_group)
        super().__init__(num_embeddings, embedding_dim, weight_attr=weight_attr, name=name)


class ParallelCrossEntropy(nn.Layer):
    """The cross-entropy of each sample."""

    def __init__(
        self, mp_group: Group | None = None, name: str | None = None, ignore_index: int = -100
    ) -> None:
        require_alone("ParallelCrossEntropy", mp_group)
        super().__init__()
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the losses, with a last axis of size 1."""
        label = label.unsqueeze(-1) if label.ndim < input.ndim else label
        return cross_entropy(input, label, None, self.ignore_index, "none")
