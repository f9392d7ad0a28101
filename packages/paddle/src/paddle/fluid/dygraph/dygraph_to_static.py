"""Where Paddle 1.8 keeps the translator."""

from paddle import _lazy
from paddle.fluid.dygraph.jit import ProgramTranslator

__all__ = ["ProgramTranslator"]

__getattr__, __dir__ = _lazy.attach(__name__)
