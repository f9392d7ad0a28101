"""Changes images."""

from typing import TYPE_CHECKING

import numpy as np
from PIL.Image import Image

from sampan.core import Tensor
from sampan.vision.transforms import *

if not TYPE_CHECKING:
    from sampan.vision.transforms import __all__ as __all__


# Paddle's manual has users' transforms call these.
def _is_pil_image(img: object) -> bool:
    return isinstance(img, Image)


def _is_numpy_image(img: object) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_tensor_image(img: object) -> bool:
    return isinstance(img, Tensor)
