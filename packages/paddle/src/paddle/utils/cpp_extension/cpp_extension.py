"""Packages of custom operators."""

import os
import sys

from paddle import _lazy
from sampan.extension import load

# Once pip is loaded, importing setuptools fails unless it leaves Python's distutils in place.
# Libraries do not notice on Paddle, which imports setuptools before anything else.
if sys.version_info < (3, 12) and "pip" in sys.modules and "setuptools" not in sys.modules:
    os.environ.setdefault("SETUPTOOLS_USE_DISTUTILS", "stdlib")

# No CUDA compiler is used.
CUDA_HOME = None

# These need setuptools, which libraries that only import this module may lack.
PACKAGING = dict.fromkeys(
    ["BuildExtension", "CUDAExtension", "CppExtension", "setup"], "sampan.extension.packaging"
)

__getattr__, __dir__ = _lazy.attach(__name__, PACKAGING)
