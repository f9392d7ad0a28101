"""AlexNet (Krizhevsky et al., 2012)."""

from __future__ import annotations

from typing import cast

from sampan import nn
from sampan.core import Tensor
from sampan.nn import functional as F
from sampan.vision.models._common import dropout, model_builder, named_sequential, uniform_attr

__all__ = ["AlexNet", "alexnet"]


def _conv(channels: int, width: int, size: int, stride: int = 1, padding: int = 1) -> nn.Layer:
    fan_in = channels * size * size
    return nn.Conv2D(
        channels,
        width,
        size,
        stride,
        padding,
        weight_attr=uniform_attr(fan_in),
        bias_attr=uniform_attr(fan_in),
    )


def _pooled(conv: nn.Layer) -> nn.Layer:
    return named_sequential(_conv=conv, relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))


class AlexNet(nn.Layer):
    """For images of 224 by 224 pixels."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1 = _pooled(_conv(3, 64, 11, 4, 2))
        self._conv2 = _pooled(_conv(64, 192, 5, padding=2))
        self._conv3 = _conv(192, 384, 3)
        self._conv4 = _conv(384, 256, 3)
        self._conv5 = _pooled(_conv(256, 256, 3))
        if num_classes > 0:
            flat = 256 * 6 * 6
            self._drop1 = dropout(0.5)
            self._fc6 = nn.Linear(flat, 4096, uniform_attr(flat), uniform_attr(flat))
            self._drop2 = dropout(0.5)
            self._fc7 = nn.Linear(4096, 4096, uniform_attr(flat), uniform_attr(flat))
            self._fc8 = nn.Linear(4096, num_classes, uniform_attr(flat), uniform_attr(flat))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the logits of a batch of images."""
        x = F.relu(self._conv3(self._conv2(self._conv1(inputs))))
        x = self._conv5(F.relu(self._conv4(x)))
        if self.num_classes > 0:
            x = F.relu(self._fc6(self._drop1(x.flatten(1))))
            x = self._fc8(F.relu(self._fc7(self._drop2(x))))
        return cast(Tensor, x)


alexnet = model_builder("alexnet", AlexNet)
