"""ResNet (He et al., 2015), with its grouped and its wide forms."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from sampan import nn
from sampan.core import Tensor
from sampan.vision.models._common import Classifier, LayerFactory, model_builder

__all__ = [
    "ResNet",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext50_64x4d",
    "resnext101_32x4d",
    "resnext101_64x4d",
    "resnext152_32x4d",
    "resnext152_64x4d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]

_BLOCKS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


class BasicBlock(nn.Layer):
    """Two convolutions beside a shortcut."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: LayerFactory | None = None,
    ) -> None:
        super().__init__()
        shapes = self._shapes(planes, stride, groups, planes * base_width // 64 * groups)
        for number, (width, size, step, parts) in enumerate(shapes, 1):
            dilation_rate = dilation if size > 1 else 1
            conv = nn.Conv2D(
                inplanes,
                width,
                size,
                step,
                size // 2 * dilation_rate,
                dilation_rate,
                parts,
                bias_attr=False,
            )
            self.add_sublayer(f"conv{number}", conv)
            self.add_sublayer(f"bn{number}", (norm_layer or nn.BatchNorm2D)(width))
            inplanes = width
        self.relu, self.downsample, self._depth = nn.ReLU(), downsample, len(shapes)

    def _shapes(
        self, planes: int, stride: int, groups: int, inner: int
    ) -> Sequence[tuple[int, ...]]:
        """Return each convolution's width, size, stride and groups."""
        return (planes, 3, stride, 1), (planes, 3, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        """Return the activated sum of both paths."""
        y = x
        for number in range(1, self._depth + 1):
            y = getattr(self, f"bn{number}")(
                getattr(self, f"conv{number}")(self.relu(y) if number > 1 else y)
            )
        result: Tensor = self.relu(y + (x if self.downsample is None else self.downsample(x)))
        return result


class BottleneckBlock(BasicBlock):
    """A narrow convolution between two pointwise ones, beside a shortcut."""

    expansion = 4

    def _shapes(
        self, planes: int, stride: int, groups: int, inner: int
    ) -> Sequence[tuple[int, ...]]:
        return (inner, 1, 1, 1), (inner, 3, stride, groups), (planes * self.expansion, 1, 1, 1)


class ResNet(Classifier):
    """Four stages of ``block``. ``width`` and ``groups`` shape a bottleneck."""

    _head = "fc"

    def __init__(
        self,
        block: type[BasicBlock],
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__()
        if depth not in _BLOCKS:
            raise ValueError(f"ResNet: depth is {depth}, but must be one of {list(_BLOCKS)}.")
        self.conv1, self.bn1 = nn.Conv2D(3, 64, 7, 2, 3, bias_attr=False), nn.BatchNorm2D(64)
        self.relu, self.maxpool = nn.ReLU(), nn.MaxPool2D(3, 2, 1)
        self.inplanes, self.dilation, self.groups, self.base_width = 64, 1, groups, width
        for stage, count in enumerate(_BLOCKS[depth]):
            layer = self._make_layer(block, 64 << stage, count, 2 if stage else 1)
            self.add_sublayer(f"layer{stage + 1}", layer)
        self._add_head(num_classes, with_pool, lambda: nn.Linear(self.inplanes, num_classes))

    def _make_layer(
        self,
        block: type[BasicBlock],
        planes: int,
        blocks: int,
        stride: int = 1,
        dilate: bool = False,
    ) -> nn.Sequential:
        """Return the next stage, which with ``dilate`` trades its stride for dilation."""
        narrow, wide, dilation_rate, shortcut = (
            self.inplanes,
            planes * block.expansion,
            self.dilation,
            None,
        )
        if dilate:
            self.dilation, stride = dilation_rate * stride, 1
        if (stride, narrow) != (1, wide):
            shortcut = nn.Sequential(
                nn.Conv2D(narrow, wide, 1, stride, bias_attr=False), nn.BatchNorm2D(wide)
            )
        self.inplanes, shape = wide, (self.groups, self.base_width)
        first = block(narrow, planes, stride, shortcut, *shape, dilation_rate)
        return nn.Sequential(
            first, *(block(wide, planes, 1, None, *shape) for _ in range(blocks - 1))
        )


def _model_builder(name: str, depth: int, **shape: int) -> Callable[..., ResNet]:
    block = BasicBlock if depth < 50 else BottleneckBlock
    return model_builder(name, functools.partial(ResNet, block, depth, **shape))  # type: ignore[arg-type]


resnet18 = _model_builder("resnet18", 18)
resnet34 = _model_builder("resnet34", 34)
resnet50 = _model_builder("resnet50", 50)
resnet101 = _model_builder("resnet101", 101)
resnet152 = _model_builder("resnet152", 152)
resnext50_32x4d = _model_builder("resnext50_32x4d", 50, groups=32, width=4)
resnext50_64x4d = _model_builder("resnext50_64x4d", 50, groups=64, width=4)
resnext101_32x4d = _model_builder("resnext101_32x4d", 101, groups=32, width=4)
resnext101_64x4d = _model_builder("resnext101_64x4d", 101, groups=64, width=4)
resnext152_32x4d = _model_builder("resnext152_32x4d", 152, groups=32, width=4)
resnext152_64x4d = _model_builder("resnext152_64x4d", 152, groups=64, width=4)
wide_resnet50_2 = _model_builder("wide_resnet50_2", 50, width=128)
wide_resnet101_2 = _model_builder("wide_resnet101_2", 101, width=128)
