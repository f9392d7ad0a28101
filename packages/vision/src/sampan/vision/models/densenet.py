"""DenseNet (Huang et al., 2017)."""

from __future__ import annotations

import functools
from typing import Any

from sampan import nn
from sampan.core import Tensor, ops
from sampan.vision.models._common import (
    Classifier,
    dropout,
    model_builder,
    named_sequential,
    uniform_attr,
)

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "densenet264"]

# By depth: the channels that each layer adds, and the layers in each block.
_SHAPES = {
    121: (32, (6, 12, 24, 16)),
    161: (48, (6, 12, 36, 24)),
    169: (32, (6, 12, 32, 32)),
    201: (32, (6, 12, 48, 32)),
    264: (32, (6, 12, 64, 48)),
}


def _preactivated(channels: int, width: int, size: int) -> nn.Layer:
    return named_sequential(
        _batch_norm=nn.BatchNorm(channels, act="relu"),
        _conv=nn.Conv2D(channels, width, size, padding=size // 2, bias_attr=False),
    )


class _DenseLayer(nn.Sequential):
    """Appends ``growth`` channels to its input."""

    def __init__(self, channels: int, growth: int, bn_size: int, p: float) -> None:
        super().__init__(
            ("bn_ac_func1", _preactivated(channels, bn_size * growth, 1)),
            ("bn_ac_func2", _preactivated(bn_size * growth, growth, 3)),
            *([("dropout_func", dropout(p))] if p else []),
        )

    def forward(self, input: Any) -> Tensor:
        return ops.concat([input, super().forward(input)], 1)


class DenseNet(Classifier):
    """Each layer of a block reads all the earlier ones, through ``bn_size`` times its growth."""

    _pooling, _head = "pool2d_avg", "out"

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if layers not in _SHAPES:
            raise ValueError(f"DenseNet: layers is {layers}, but must be one of {list(_SHAPES)}.")
        growth, depths = _SHAPES[layers]
        channels = 2 * growth
        self.conv1_func = named_sequential(
            _conv=nn.Conv2D(3, channels, 7, 2, 3, bias_attr=False),
            _batch_norm=nn.BatchNorm(channels, act="relu"),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, depth in enumerate(depths, 2):
            block = {
                f"conv{stage}_{at + 1}": _DenseLayer(
                    channels + at * growth, growth, bn_size, dropout
                )
                for at in range(depth)
            }
            self.add_sublayer(f"db_conv_{stage}", named_sequential(**block))
            channels += depth * growth
            if stage <= len(depths):
                transition = named_sequential(
                    conv_ac_func=_preactivated(channels, channels // 2, 1),
                    pool2d_avg=nn.AvgPool2D(2, 2),
                )
                self.add_sublayer(f"tr_conv{stage}_blk", transition)
                channels //= 2
        self.batch_norm = nn.BatchNorm(channels, act="relu")
        self._add_head(
            num_classes, with_pool, lambda: nn.Linear(channels, num_classes, uniform_attr(channels))
        )


densenet121 = model_builder("densenet121", functools.partial(DenseNet, 121))
densenet161 = model_builder("densenet161", functools.partial(DenseNet, 161))
densenet169 = model_builder("densenet169", functools.partial(DenseNet, 169))
densenet201 = model_builder("densenet201", functools.partial(DenseNet, 201))
densenet264 = model_builder("densenet264", functools.partial(DenseNet, 264))
