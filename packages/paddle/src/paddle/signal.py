"""The short-time Fourier transform."""

from sampan.core.signal import *
from sampan.core.signal import __all__ as __all__
from sampan.core.signal import frame as frame
from sampan.core.signal import overlap_add as overlap_add
