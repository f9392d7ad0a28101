"""Packages of custom operators."""

from paddle import _lazy
from sampan.extension import load

# No CUDA compiler is used.
CUDA_HOME = None

# These need setuptools, which libraries that only import this module may lack.
PACKAGING = dict.fromkeys(
    ["BuildExtension", "CUDAExtension", "CppExtension", "setup"], "sampan.extension.packaging"
)

__getattr__, __dir__ = _lazy.attach(__name__, PACKAGING)
