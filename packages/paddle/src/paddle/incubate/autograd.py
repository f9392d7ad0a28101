"""Products of vectors with Jacobians."""

from paddle import _lazy
from sampan.autograd import jvp, vjp

__all__ = ["jvp", "vjp"]

__getattr__, __dir__ = _lazy.attach(__name__)
