"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan import nn
from sampan.vision.models._common import Classifier, load_pretrained

__all__ = ["VGG", "vgg11", "vgg13", "vgg16", "vgg19"]


class VGG(Classifier):
    """Three dense layers on ``features``, which gives 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.features = features

        def head() -> nn.Layer:
            hidden = (
                (nn.Linear(width, 4096), nn.ReLU(), nn.Dropout()) for width in (512 * 7 * 7, 4096)
            )
            return nn.Sequential(
                *(layer for part in hidden for layer in part), nn.Linear(4096, num_classes)
            )

        self._add_head(num_classes, with_pool, head, 7)


def _vgg(name: str, depths: tuple[int, ...]) -> Callable[..., VGG]:
    def build(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        """Return this depth of VGG, with its ImageNet weights if ``pretrained``."""
        layers, channels = list[nn.Layer](), 3
        for width, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
            for _ in range(depth):
                layers.append(nn.Conv2D(channels, width, 3, padding=1))
                layers += [nn.BatchNorm2D(width), nn.ReLU()] if batch_norm else [nn.ReLU()]
                channels = width
            layers.append(nn.MaxPool2D(2, 2))
        return load_pretrained(
            VGG(nn.Sequential(*layers), **kwargs), name + "_bn" * batch_norm, pretrained
        )

    build.__name__ = build.__qualname__ = name
    return build


vgg11 = _vgg("vgg11", (1, 1, 2, 2, 2))
vgg13 = _vgg("vgg13", (2, 2, 2, 2, 2))
vgg16 = _vgg("vgg16", (2, 2, 3, 3, 3))
vgg19 = _vgg("vgg19", (2, 2, 4, 4, 4))
