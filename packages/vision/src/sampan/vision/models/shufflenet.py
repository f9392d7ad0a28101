"""ShuffleNet V2 (Ma et al., 2018)."""

from __future__ import annotations

import functools

from sampan import nn
from sampan.core import Tensor, ops
from sampan.nn import functional as F
from sampan.vision.models._common import Classifier, ConvNormActivation, LayerFactory, model_builder

__all__ = [
    "ShuffleNetV2",
    "shufflenet_v2_swish",
    "shufflenet_v2_x0_5",
    "shufflenet_v2_x0_25",
    "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0",
    "shufflenet_v2_x1_5",
    "shufflenet_v2_x2_0",
]

# By scale: the channels of each stage and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS: dict[str | None, LayerFactory | None] = {
    "relu": nn.ReLU,
    "swish": nn.Swish,
    None: None,
}


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


def _pointwise(channels: int, width: int, activation: LayerFactory | None) -> nn.Layer:
    return ConvNormActivation(channels, width, 1, activation_layer=activation)


class _Unit(nn.Layer):
    """Transforms half of the channels, and interleaves them with the rest."""

    def __init__(self, half: int, activation: LayerFactory | None) -> None:
        super().__init__()
        self._conv_pw = _pointwise(half, half, activation)
        self._conv_dw = _depthwise(half, 1)
        self._conv_linear = _pointwise(half, half, activation)

    def forward(self, inputs: Tensor) -> Tensor:
        kept, x = ops.split(inputs, 2, 1)
        x = self._conv_linear(self._conv_dw(self._conv_pw(x)))
        return F.channel_shuffle(ops.concat([kept, x], 1), 2)


class _StridedUnit(nn.Layer):
    """Halves the size along two paths, and interleaves them."""

    def __init__(self, channels: int, half: int, activation: LayerFactory | None) -> None:
        super().__init__()
        self._conv_dw_1 = _depthwise(channels, 2)
        self._conv_linear_1 = _pointwise(channels, half, activation)
        self._conv_pw_2 = _pointwise(channels, half, activation)
        self._conv_dw_2 = _depthwise(half, 2)
        self._conv_linear_2 = _pointwise(half, half, activation)

    def forward(self, inputs: Tensor) -> Tensor:
        short = self._conv_linear_1(self._conv_dw_1(inputs))
        long = self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(inputs)))
        return F.channel_shuffle(ops.concat([short, long], 1), 2)


class ShuffleNetV2(Classifier):
    """``scale`` chooses the widths, and ``act`` is "relu", "swish" or None."""

    _pooling, _head = "_pool2d_avg", "_fc"

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if scale not in _WIDTHS or act not in _ACTIVATIONS:
            raise ValueError(
                f"ShuffleNetV2: scale is {scale} and act is {act!r}, but they must be among "
                f"{list(_WIDTHS)} and {list(_ACTIVATIONS)}."
            )
        self.scale, activation, channels = scale, _ACTIVATIONS[act], 24
        *widths, last = _WIDTHS[scale]
        self._conv1 = ConvNormActivation(3, channels, 3, 2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        for stage, (width, depth) in enumerate(zip(widths, (4, 8, 4), strict=True), 2):
            self.add_sublayer(f"{stage}_1", _StridedUnit(channels, width // 2, activation))
            for number in range(2, depth + 1):
                self.add_sublayer(f"{stage}_{number}", _Unit(width // 2, activation))
            channels = width
        self._last_conv = _pointwise(channels, last, activation)
        self._add_head(num_classes, with_pool, lambda: nn.Linear(last, num_classes))


shufflenet_v2_x0_25 = model_builder("shufflenet_v2_x0_25", functools.partial(ShuffleNetV2, 0.25))
shufflenet_v2_x0_33 = model_builder("shufflenet_v2_x0_33", functools.partial(ShuffleNetV2, 0.33))
shufflenet_v2_x0_5 = model_builder("shufflenet_v2_x0_5", functools.partial(ShuffleNetV2, 0.5))
shufflenet_v2_x1_0 = model_builder("shufflenet_v2_x1_0", functools.partial(ShuffleNetV2, 1.0))
shufflenet_v2_x1_5 = model_builder("shufflenet_v2_x1_5", functools.partial(ShuffleNetV2, 1.5))
shufflenet_v2_x2_0 = model_builder("shufflenet_v2_x2_0", functools.partial(ShuffleNetV2, 2.0))
shufflenet_v2_swish = model_builder(
    "shufflenet_v2_swish", functools.partial(ShuffleNetV2, 1.0, "swish")
)
