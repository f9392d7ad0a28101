"""LeNet (LeCun et al., 1998)."""

from __future__ import annotations

from sampan import nn
from sampan.vision.models._common import Classifier

__all__ = ["LeNet"]


class LeNet(Classifier):
    """For gray images of 28 by 28 pixels."""

    _head = "fc"

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2D(1, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2D(2, 2)),
            *(nn.Conv2D(6, 16, 5), nn.ReLU(), nn.MaxPool2D(2, 2)),
        )
        widths = [(400, 120), (120, 84), (84, num_classes)]
        self._add_head(
            num_classes, False, lambda: nn.Sequential(*(nn.Linear(*each) for each in widths))
        )
