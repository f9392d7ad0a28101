"""Image classifiers, whose state dicts have Paddle's keys.

With ``num_classes=0`` one returns its features, and without ``with_pool`` their whole map.
"""

from typing import TYPE_CHECKING

from sampan.vision.models.alexnet import *
from sampan.vision.models.densenet import *
from sampan.vision.models.googlenet import *
from sampan.vision.models.inception import *
from sampan.vision.models.lenet import *
from sampan.vision.models.mobilenet import *
from sampan.vision.models.resnet import *
from sampan.vision.models.shufflenet import *
from sampan.vision.models.squeezenet import *
from sampan.vision.models.vgg import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
