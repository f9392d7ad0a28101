"""Names that libraries import from Paddle's framework module."""

from paddle._modes import in_dynamic_mode
from paddle.base import core
from sampan.core import get_default_dtype, no_grad, set_default_dtype
from sampan.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace
from sampan.nn import ParamAttr

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "ParamAttr",
    "core",
    "get_default_dtype",
    "in_dynamic_mode",
    "in_pir_mode",
    "no_grad",
    "set_default_dtype",
    "use_pir_api",
]


def in_pir_mode() -> bool:
    """Return False: Sampan has one kind of program, and it is not PIR."""
    return False


use_pir_api = in_pir_mode
