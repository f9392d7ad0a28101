"""Discrete Fourier transforms."""

from paddle import _keywords
from sampan.core.fft import *
from sampan.core.fft import __all__ as __all__

_keywords.respell(globals(), __all__)
