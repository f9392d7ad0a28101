"""ResNet and its blocks."""

from sampan.vision.models.resnet import *
from sampan.vision.models.resnet import BasicBlock, BottleneckBlock
from sampan.vision.models.resnet import __all__ as __all__
