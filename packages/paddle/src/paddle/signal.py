"""The short-time Fourier transform."""

from sampan.core.signal import *
from sampan.core.signal import __all__ as __all__
