"""Dynamic code as graphs."""

from paddle import _layer_methods, _lazy
from sampan.jit import *
from sampan.jit import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(
    __name__,
    dict.fromkeys(["ProgramTranslator", "declarative"], "paddle.fluid.dygraph.jit")
    | {"TracedLayer": "paddle.fluid.dygraph"},
)
