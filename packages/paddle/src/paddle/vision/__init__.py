"""Models, transforms and datasets for images."""

from paddle import _lazy
from paddle.vision import datasets, models, ops, transforms
from paddle.vision.datasets import *
from paddle.vision.models import *
from paddle.vision.transforms import *
from sampan.vision import get_image_backend, image_load, set_image_backend

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

__getattr__, __dir__ = _lazy.attach(__name__)
