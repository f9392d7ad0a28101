"""SqueezeNet (Iandola et al., 2016)."""

from __future__ import annotations

import functools
from typing import Any

from sampan import nn
from sampan.core import Tensor, ops
from sampan.nn import functional as F
from sampan.vision.models._common import dropout, model_builder, named_sequential

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]


class _Fire(nn.Layer):
    """Squeezes the channels, and expands them eightfold with filters of two sizes."""

    def __init__(self, channels: int, narrow: int) -> None:
        super().__init__()
        self._conv = named_sequential(_conv=nn.Conv2D(channels, narrow, 1))
        self._conv_path1 = named_sequential(_conv=nn.Conv2D(narrow, 4 * narrow, 1))
        self._conv_path2 = named_sequential(_conv=nn.Conv2D(narrow, 4 * narrow, 3, padding=1))

    def forward(self, inputs: Tensor) -> Tensor:
        x = F.relu(self._conv(inputs))
        return ops.concat([F.relu(self._conv_path1(x)), F.relu(self._conv_path2(x))], 1)


class SqueezeNet(nn.Layer):
    """``version`` is "1.0" or "1.1", which pools earlier."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        if version not in ("1.0", "1.1"):
            raise ValueError(f"SqueezeNet: version is {version!r}, but must be '1.0' or '1.1'.")
        self.version, self.num_classes, self.with_pool = version, num_classes, with_pool
        channels, size, padding = (96, 7, 0) if version == "1.0" else (64, 3, 1)
        self._conv = nn.Conv2D(3, channels, size, 2, padding)
        self._pool = nn.MaxPool2D(3, 2)
        for number, narrow in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
            self.add_sublayer(f"_conv{number}", _Fire(channels, narrow))
            channels = 8 * narrow
        self._drop = dropout(0.5)
        if num_classes > 0:
            self._conv9 = nn.Conv2D(channels, num_classes, 1)
        self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Any:
        """Return the logits of a batch of images."""
        x = F.relu(self._conv(inputs))
        pools_before = (1, 4, 8) if self.version == "1.0" else (1, 3, 5)
        for number in range(1, 9):
            x = getattr(self, f"_conv{number}")(self._pool(x) if number in pools_before else x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return self._avg_pool(F.relu(x)).flatten(1) if self.with_pool else x


squeezenet1_0 = model_builder("squeezenet1_0", functools.partial(SqueezeNet, "1.0"))
squeezenet1_1 = model_builder("squeezenet1_1", functools.partial(SqueezeNet, "1.1"))
