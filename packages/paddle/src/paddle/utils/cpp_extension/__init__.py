"""Custom operators in C++."""

from paddle import _lazy
from paddle.utils.cpp_extension.cpp_extension import PACKAGING
from sampan.extension import get_build_directory, load
from sampan.extension import open_library as _open_library

__all__ = ["get_build_directory", "load"]
__all__ += PACKAGING


def load_op_meta_info_and_register_op(lib_filename: str) -> list[str]:
    """Register the operators of a built library, for saved models, and return their names."""
    return list(_open_library(lib_filename).__all__)


__getattr__, __dir__ = _lazy.attach(__name__, PACKAGING)
