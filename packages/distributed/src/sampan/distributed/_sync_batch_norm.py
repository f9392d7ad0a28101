"""Batch normalization by the statistics of every rank's batch together."""

from __future__ import annotations

import copy

from sampan.core import Tensor, ops
from sampan.core.ops.copy import overwrite
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.state import by_phase
from sampan.distributed._all_reduce_op import sum_over_ranks
from sampan.distributed._groups import get_world_size, init_parallel_env
from sampan.nn import Layer
from sampan.nn import functional as F
from sampan.nn.layers.norm import BatchNormBase
from sampan.nn.parameters import ParamAttrLike


class SyncBatchNorm(BatchNormBase):
    """Batch normalization that trains as it would on the whole job's batch in one process."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name
        )

    def forward(self, input: Tensor) -> Tensor:
        """Normalize ``input``. In training, every rank must call this together."""
        if not self.training or get_world_size() == 1:
            return super().forward(input)
        return by_phase(
            "batch_norm", lambda: self._by_global_batch(input), lambda: self._by_running(input)
        )

    def _by_running(self, x: Tensor) -> Tensor:
        state = self._mean, self._variance, self.weight, self.bias
        return F.batch_norm(x, *state, epsilon=self._epsilon, data_format=self._data_format)

    def _by_global_batch(self, input: Tensor) -> Tensor:
        x, group = input.astype(self._mean.dtype), init_parallel_env()
        axis = 1 if self._data_format[1] == "C" else x.ndim - 1
        others, shape = [a for a in range(x.ndim) if a != axis], channel_shape(x.ndim, axis)
        own_count = ops.numel(x).astype(x.dtype).reshape([1]) / self._num_features
        totals = sum_over_ranks(ops.concat([x.sum(others), own_count]), group)
        count = totals[-1].detach()
        mean = totals[:-1] / count
        # A second exchange avoids the cancellation in E[x^2] - E[x]^2.
        centered = x - mean.reshape(shape)
        variance = sum_over_ranks(centered.square().sum(others), group) / count
        for running, now in [(self._mean, mean), (self._variance, variance)]:
            overwrite(running, self._momentum * running + (1 - self._momentum) * now.detach())
        scale = ops.rsqrt(variance + self._epsilon)
        y = centered * (scale if self.weight is None else scale * self.weight).reshape(shape)
        return (y if self.bias is None else y + self.bias.reshape(shape)).astype(input.dtype)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Return ``layer`` with each batch norm in it replaced by one on the same parameters."""
        if isinstance(layer, BatchNormBase) and not layer._use_global_stats:
            converted = copy.copy(layer)
            converted.__class__ = cls
            return converted
        for name, child in list(layer.named_children()):
            layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer
