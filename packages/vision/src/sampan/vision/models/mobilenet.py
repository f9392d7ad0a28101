"""MobileNet V1 (Howard et al., 2017), V2 (Sandler et al., 2018) and V3 (Howard et al., 2019)."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar

from sampan import nn
from sampan.core import Tensor
from sampan.nn import functional as F
from sampan.vision.models._common import (
    Classifier,
    ConvNormActivation,
    LayerFactory,
    load_pretrained,
)

__all__ = [
    "MobileNetV1",
    "MobileNetV2",
    "MobileNetV3Large",
    "MobileNetV3Small",
    "mobilenet_v1",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "mobilenet_v3_small",
]


def _make_divisible(channels: float) -> int:
    """Return the nearest multiple of 8 that loses at most a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


class _Block(nn.Sequential):
    """Named layers in order, whose input is added to their output if ``is_residual``."""

    def __init__(self, is_residual: bool, **layers: nn.Layer | None) -> None:
        super().__init__(*((name, each) for name, each in layers.items() if each is not None))
        self.is_residual = is_residual

    def forward(self, input: Any) -> Any:
        return input + super().forward(input) if self.is_residual else super().forward(input)


class MobileNetV1(Classifier):
    """Depthwise and pointwise convolutions in turn. ``scale`` multiplies the widths."""

    _head = "fc"

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        channels = int(32 * scale)
        self.conv1 = ConvNormActivation(3, channels, 3, 2)
        stages = {
            "2": [64, 128],
            "3": [128, 256],
            "4": [256, 512],
            "5": [512] * 5 + [1024],
            "6": [1024],
        }
        for stage, widths in stages.items():
            for number, width in enumerate(widths, 1):
                stride, wide = 2 if 1 < number == len(widths) else 1, int(width * scale)
                block = _Block(
                    False,
                    _depthwise_conv=ConvNormActivation(
                        channels, channels, 3, stride, groups=channels
                    ),
                    _pointwise_conv=ConvNormActivation(channels, wide, 1),
                )
                self.add_sublayer(f"conv{stage}" + f"_{number}" * (len(widths) > 1), block)
                channels = wide
        self._add_head(num_classes, with_pool, lambda: nn.Linear(channels, num_classes))


class MobileNetV2(Classifier):
    """Inverted residual blocks. ``scale`` multiplies the widths."""

    # Each stage's expansion, width, number of blocks and first stride.
    _STAGES = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        unit = functools.partial(ConvNormActivation, activation_layer=nn.ReLU6)
        channels, last = _make_divisible(32 * scale), _make_divisible(1280 * max(scale, 1))
        layers: list[nn.Layer] = [unit(3, channels, 3, 2)]
        for expansion, width, count, first in self._STAGES:
            for stride in [first] + [1] * (count - 1):
                inner, wide = channels * expansion, _make_divisible(width * scale)
                parts: list[nn.Layer] = [unit(channels, inner, 1)] if expansion > 1 else []
                parts += [unit(inner, inner, 3, stride, groups=inner)]
                parts += [nn.Conv2D(inner, wide, 1, bias_attr=False), nn.BatchNorm2D(wide)]
                layers.append(_Block((stride, channels) == (1, wide), conv=nn.Sequential(*parts)))
                channels = wide
        self.features = nn.Sequential(*layers, unit(channels, last, 1))
        self._add_head(
            num_classes,
            with_pool,
            lambda: nn.Sequential(nn.Dropout(0.2), nn.Linear(last, num_classes)),
        )


class _SqueezeExcitation(nn.Layer):
    """Scales each channel by a gate that looks at all their means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = _make_divisible(channels // 4)
        self.fc1, self.fc2 = nn.Conv2D(channels, narrow, 1), nn.Conv2D(narrow, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * F.hardsigmoid(self.fc2(F.relu(self.fc1(F.adaptive_avg_pool2d(x, 1)))))


class _MobileNetV3(Classifier):
    # Each block's kernel, inner width, width and stride, and whether it has a gate and hardswish.
    _BLOCKS: ClassVar[list[tuple[int, int, int, int, bool, bool]]]
    _HIDDEN: ClassVar[int]

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        norm: LayerFactory = functools.partial(nn.BatchNorm2D, epsilon=0.001, momentum=0.99)
        unit, channels, blocks = (
            functools.partial(ConvNormActivation, norm_layer=norm),
            _make_divisible(16 * scale),
            [],
        )
        self.conv = unit(3, channels, 3, 2, activation_layer=nn.Hardswish)
        for size, inner, wide, stride, is_gated, is_hard in self._BLOCKS:
            inner, wide, act = (
                _make_divisible(inner * scale),
                _make_divisible(wide * scale),
                nn.Hardswish if is_hard else nn.ReLU,
            )
            block = _Block(
                (stride, channels) == (1, wide),
                expand_conv=unit(channels, inner, 1, activation_layer=act)
                if inner != channels
                else None,
                bottleneck_conv=unit(
                    inner, inner, size, stride, groups=inner, activation_layer=act
                ),
                mid_se=_SqueezeExcitation(inner) if is_gated else None,
                linear_conv=unit(inner, wide, 1, activation_layer=None),
            )
            blocks.append(block)
            channels = wide
        self.blocks, hidden = nn.Sequential(*blocks), _make_divisible(self._HIDDEN * scale)
        self.lastconv = unit(channels, 6 * channels, 1, activation_layer=nn.Hardswish)

        def head() -> nn.Layer:
            first = nn.Linear(6 * channels, hidden)
            return nn.Sequential(
                first, nn.Hardswish(), nn.Dropout(0.2), nn.Linear(hidden, num_classes)
            )

        self._add_head(num_classes, with_pool, head)


class MobileNetV3Small(_MobileNetV3):
    """The smaller of the two searched designs. ``scale`` multiplies the widths."""

    _HIDDEN = 1024
    _BLOCKS: ClassVar = [
        (3, 16, 16, 2, True, False),
        (3, 72, 24, 2, False, False),
        (3, 88, 24, 1, False, False),
        (5, 96, 40, 2, True, True),
        *[(5, 240, 40, 1, True, True)] * 2,
        (5, 120, 48, 1, True, True),
        (5, 144, 48, 1, True, True),
        (5, 288, 96, 2, True, True),
        *[(5, 576, 96, 1, True, True)] * 2,
    ]


class MobileNetV3Large(_MobileNetV3):
    """The larger of the two searched designs. ``scale`` multiplies the widths."""

    _HIDDEN = 1280
    _BLOCKS: ClassVar = [
        (3, 16, 16, 1, False, False),
        (3, 64, 24, 2, False, False),
        (3, 72, 24, 1, False, False),
        (5, 72, 40, 2, True, False),
        *[(5, 120, 40, 1, True, False)] * 2,
        (3, 240, 80, 2, False, True),
        (3, 200, 80, 1, False, True),
        *[(3, 184, 80, 1, False, True)] * 2,
        (3, 480, 112, 1, True, True),
        (3, 672, 112, 1, True, True),
        (5, 672, 160, 2, True, True),
        *[(5, 960, 160, 1, True, True)] * 2,
    ]


def _model_builder(
    name: str, stem: str, kind: Callable[..., Classifier]
) -> Callable[..., Classifier]:
    def build(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> Classifier:
        """Return this MobileNet, with its ImageNet weights if ``pretrained``."""
        return load_pretrained(kind(scale, **kwargs), f"{stem}{float(scale)}", pretrained)

    build.__name__ = build.__qualname__ = name
    return build


mobilenet_v1 = _model_builder("mobilenet_v1", "mobilenetv1_", MobileNetV1)
mobilenet_v2 = _model_builder("mobilenet_v2", "mobilenetv2_", MobileNetV2)
mobilenet_v3_small = _model_builder("mobilenet_v3_small", "mobilenet_v3_small_x", MobileNetV3Small)
mobilenet_v3_large = _model_builder("mobilenet_v3_large", "mobilenet_v3_large_x", MobileNetV3Large)
