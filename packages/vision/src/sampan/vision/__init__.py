"""Models, transforms and datasets for images."""

from sampan.vision import datasets, models, transforms
from sampan.vision._images import get_image_backend, image_load, set_image_backend

__all__ = [
    "datasets",
    "get_image_backend",
    "image_load",
    "models",
    "set_image_backend",
    "transforms",
]
