"""What the models share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from sampan import io, nn
from sampan.core import Tensor
from sampan.io.download import cache_folder, download
from sampan.vision.models._weights import WEIGHTS

_Model = TypeVar("_Model", bound=nn.Layer)
LayerFactory = Callable[..., nn.Layer]


class ConvNormActivation(nn.Sequential):
    """A convolution that keeps the size but for its stride, a norm, and an activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        padding: int | None = None,
        groups: int = 1,
        norm_layer: LayerFactory | None = nn.BatchNorm2D,
        activation_layer: LayerFactory | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        amount = (kernel_size - 1) // 2 * dilation if padding is None else padding
        attr = None if (norm_layer is None if bias is None else bias) else False
        layers: list[nn.Layer] = [
            nn.Conv2D(
                in_channels,
                out_channels,
                kernel_size,
                stride,
                amount,
                dilation,
                groups,
                bias_attr=attr,
            )
        ]
        layers += [norm_layer(out_channels)] if norm_layer else []
        super().__init__(*layers, *([activation_layer()] if activation_layer else []))


def named_sequential(**layers: nn.Layer) -> nn.Sequential:
    """Return the layers in order, under these names."""
    return nn.Sequential(*layers.items())


def uniform_attr(fan_in: float) -> nn.ParamAttr:
    """Return the attribute of a parameter that starts within ``fan_in ** -0.5`` of zero."""
    return nn.ParamAttr(initializer=nn.initializer.Uniform(-(fan_in**-0.5), fan_in**-0.5))


def dropout(p: float) -> nn.Layer:
    """Return the dropout that the older weights were trained with, which scales at inference."""
    return nn.Dropout(p, mode="downscale_in_infer")


class Classifier(nn.Layer):
    """Runs its sublayers in order. The one named ``head``, if there are classes, gets flat rows."""

    _pooling, _head = "avgpool", "classifier"

    def _add_head(
        self, num_classes: int, with_pool: bool, head: Callable[[], nn.Layer], pooled: int = 1
    ) -> None:
        self.num_classes, self.with_pool = num_classes, with_pool
        if with_pool:
            self.add_sublayer(self._pooling, nn.AdaptiveAvgPool2D(pooled))
        if num_classes > 0:
            self.add_sublayer(self._head, head())

    def forward(self, x: Tensor) -> Any:
        """Return the logits of a batch of images."""
        for name, layer in self.named_children():
            x = layer(x.flatten(1) if name == self._head else x)
        return x


def load_pretrained(model: _Model, name: str, pretrained: bool) -> _Model:
    """Return the model, if ``pretrained`` with the ImageNet weights that Paddle publishes."""
    if pretrained:
        if name not in WEIGHTS:
            raise ValueError(f"Paddle publishes no weights for {name}, only for {list(WEIGHTS)}.")
        url, md5 = WEIGHTS[name]
        model.set_state_dict(
            io.load(download(url, cache_folder("hapi", "weights", url.rpartition("/")[2]), md5))
        )
    return model


def model_builder(name: str, make: Callable[..., _Model]) -> Callable[..., _Model]:
    """Return the function that makes one member of a family."""

    def build(pretrained: bool = False, **kwargs: Any) -> _Model:
        return load_pretrained(make(**kwargs), name, pretrained)

    build.__name__ = build.__qualname__ = name
    build.__doc__ = f"Return {name}, with its ImageNet weights if ``pretrained``."
    return build
