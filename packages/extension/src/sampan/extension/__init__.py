"""Custom operators, in C++ or in Python."""

from sampan.extension._build import BuildError, get_build_directory, get_include
from sampan.extension._loader import load, open_library
from sampan.extension._python_ops import op

__all__ = ["BuildError", "get_build_directory", "get_include", "load", "op", "open_library"]
