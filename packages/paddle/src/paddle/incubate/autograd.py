"""Products of vectors with Jacobians."""

from sampan.autograd import jvp, vjp

__all__ = ["jvp", "vjp"]
