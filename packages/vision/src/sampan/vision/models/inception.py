"""Inception V3 (Szegedy et al., 2016)."""

from __future__ import annotations

from typing import Any

from sampan import nn
from sampan.core import Tensor, ops
from sampan.vision.models._common import dropout, model_builder, named_sequential, uniform_attr

__all__ = ["InceptionV3", "inception_v3"]

# A convolution is its width, its filter's height and width, and optionally its stride.
_Conv = tuple[int, ...]


def _conv(channels: int, conv: _Conv, is_padded: bool = True) -> nn.Layer:
    width, rows, columns, stride = (*conv, 1)[:4]
    padding = (rows // 2, columns // 2) if is_padded and stride == 1 else 0
    layer = nn.Conv2D(channels, width, (rows, columns), stride, padding, bias_attr=False)
    return nn.Sequential(layer, nn.BatchNorm2D(width), nn.ReLU())


class _Mixed(nn.Layer):
    """Joins branches of convolutions and a pool. A branch's last step may be a list of forks.

    With a ``pooled`` width the pool averages and is projected. Without, it halves the size.
    """

    def __init__(self, channels: int, pooled: int | None, **branches: list[Any]) -> None:
        super().__init__()
        self._paths: list[tuple[list[str], list[str]]] = []
        for branch, (*trunk, last) in branches.items():
            name = f"branch{branch.removeprefix('b')}"
            width, steps = channels, []
            for number, conv in enumerate(trunk, 1):
                steps.append(f"{name}_{number}")
                self.add_sublayer(steps[-1], _conv(width, conv))
                width = conv[0]
            name += f"_{len(trunk) + 1}" if trunk else ""
            ends = (
                {name: last} if type(last) is tuple else {name + "a": last[0], name + "b": last[1]}
            )
            for end, conv in ends.items():
                self.add_sublayer(end, _conv(width, conv))
            self._paths.append((steps, list(ends)))
        if pooled is None:
            self.branch_pool: nn.Layer = nn.MaxPool2D(3, 2)
            self._paths.append(([], ["branch_pool"]))
        else:
            self.branch_pool = nn.AvgPool2D(3, 1, 1, exclusive=False)
            self.branch_pool_conv = _conv(channels, (pooled, 1, 1))
            self._paths.append((["branch_pool"], ["branch_pool_conv"]))

    def forward(self, x: Tensor) -> Tensor:
        results = []
        for steps, ends in self._paths:
            y = x
            for step in steps:
                y = getattr(self, step)(y)
            results += [getattr(self, end)(y) for end in ends]
        return ops.concat(results, 1)


def _blocks() -> list[nn.Layer]:
    double, forks = [(64, 1, 1), (96, 3, 3)], [(384, 1, 3), (384, 3, 1)]
    blocks: list[nn.Layer] = [
        _Mixed(
            channels,
            pooled,
            b1x1=[(64, 1, 1)],
            b5x5=[(48, 1, 1), (64, 5, 5)],
            b3x3dbl=[*double, (96, 3, 3)],
        )
        for channels, pooled in ((192, 32), (256, 64), (288, 64))
    ]
    blocks.append(_Mixed(288, None, b3x3=[(384, 3, 3, 2)], b3x3dbl=[*double, (96, 3, 3, 2)]))
    blocks += [
        _Mixed(
            768,
            192,
            b1x1=[(192, 1, 1)],
            b7x7=[(n, 1, 1), (n, 1, 7), (192, 7, 1)],
            b7x7dbl=[(n, 1, 1), (n, 7, 1), (n, 1, 7), (n, 7, 1), (192, 1, 7)],
        )
        for n in (128, 160, 160, 192)
    ]
    factored = [(192, 1, 1), (192, 1, 7), (192, 7, 1), (192, 3, 3, 2)]
    blocks.append(_Mixed(768, None, b3x3=[(192, 1, 1), (320, 3, 3, 2)], b7x7x3=factored))
    return blocks + [
        _Mixed(
            channels,
            192,
            b1x1=[(320, 1, 1)],
            b3x3=[(384, 1, 1), forks],
            b3x3dbl=[(448, 1, 1), (384, 3, 3), forks],
        )
        for channels in (1280, 2048)
    ]


class InceptionV3(nn.Layer):
    """For images of 299 by 299 pixels, and at least 75 by 75."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.inception_stem = named_sequential(
            conv_1a_3x3=_conv(3, (32, 3, 3, 2)),
            conv_2a_3x3=_conv(32, (32, 3, 3), is_padded=False),
            conv_2b_3x3=_conv(32, (64, 3, 3)),
            max_pool=nn.MaxPool2D(3, 2),
            conv_3b_1x1=_conv(64, (80, 1, 1)),
            conv_4a_3x3=_conv(80, (192, 3, 3), is_padded=False),
            second_max_pool=nn.MaxPool2D(3, 2),
        )
        self.inception_block_list = nn.Sequential(*_blocks())
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = dropout(0.2)
            self.fc = nn.Linear(2048, num_classes, uniform_attr(2048))

    def forward(self, x: Tensor) -> Any:
        """Return the logits of a batch of images."""
        x = self.inception_block_list(self.inception_stem(x))
        x = self.avg_pool(x) if self.with_pool else x
        return self.fc(self.dropout(x.flatten(1))) if self.num_classes > 0 else x


inception_v3 = model_builder("inception_v3", InceptionV3)
