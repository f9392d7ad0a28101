"""Image classifiers."""

from typing import TYPE_CHECKING

from paddle import _layer_methods, _lazy
from sampan.vision.models import *

if not TYPE_CHECKING:
    from sampan.vision.models import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
