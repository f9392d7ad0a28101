"""GoogLeNet (Szegedy et al., 2015)."""

from __future__ import annotations

from sampan import nn
from sampan.core import Tensor, ops
from sampan.nn import functional as F
from sampan.vision.models._common import dropout, model_builder, named_sequential, uniform_attr

__all__ = ["GoogLeNet", "googlenet"]

# Each block's widths: 1x1, before and after 3x3, before and after 5x5, and after the pool.
_BLOCKS = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def _conv(channels: int, width: int, size: int, stride: int = 1) -> nn.Layer:
    return named_sequential(
        _conv=nn.Conv2D(channels, width, size, stride, size // 2, bias_attr=False)
    )


class _Inception(nn.Layer):
    """Four branches. As in Paddle's weights, only their join has an activation."""

    def __init__(self, channels: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        one, before3, three, before5, five, pooled = widths
        self.width = one + three + five + pooled
        self._conv1 = _conv(channels, one, 1)
        self._conv3r, self._conv3 = _conv(channels, before3, 1), _conv(before3, three, 3)
        self._conv5r, self._conv5 = _conv(channels, before5, 1), _conv(before5, five, 5)
        self._pool, self._convprj = nn.MaxPool2D(3, 1, 1), _conv(channels, pooled, 1)

    def forward(self, x: Tensor) -> Tensor:
        wide = [self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))]
        return F.relu(ops.concat([self._conv1(x), *wide, self._convprj(self._pool(x))], 1))


class GoogLeNet(nn.Layer):
    """For images of 224 by 224 pixels. It has two auxiliary classifiers."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self._conv, self._pool = _conv(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _conv(64, 64, 1), _conv(64, 192, 3)
        channels = 192
        for name, widths in _BLOCKS.items():
            block = _Inception(channels, widths)
            self.add_sublayer(f"_ince{name}", block)
            channels = block.width
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1, self._pool_o2 = nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = dropout(0.4)
            self._fc_out = nn.Linear(1024, num_classes, uniform_attr(1024 / 3))
            self._conv_o1 = _conv(512, 128, 1)
            self._fc_o1, self._drop_o1 = nn.Linear(1152, 1024, uniform_attr(2048 / 3)), dropout(0.7)
            self._out1 = nn.Linear(1024, num_classes, uniform_attr(1024 / 3))
            self._conv_o2 = _conv(528, 128, 1)
            self._fc_o2, self._drop_o2 = nn.Linear(1152, 1024, uniform_attr(2048 / 3)), dropout(0.7)
            self._out2 = nn.Linear(1024, num_classes, uniform_attr(1024 / 3))

    def _blocks(self, x: Tensor, *names: str) -> Tensor:
        for name in names:
            x = getattr(self, f"_ince{name}")(x)
        return x

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits of the main classifier, and of the two auxiliary ones."""
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        early = self._blocks(self._pool(self._blocks(x, "3a", "3b")), "4a")
        middle = self._blocks(early, "4b", "4c", "4d")
        x = self._blocks(self._pool(self._blocks(middle, "4e")), "5a", "5b")
        if self.with_pool:
            x, early, middle = self._pool_5(x), self._pool_o1(early), self._pool_o2(middle)
        if self.num_classes > 0:
            x = self._fc_out(self._drop(x).flatten(1))
            early = self._out1(self._drop_o1(F.relu(self._fc_o1(self._conv_o1(early).flatten(1)))))
            middle = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(middle).flatten(1))))
        return x, early, middle


googlenet = model_builder("googlenet", GoogLeNet)
