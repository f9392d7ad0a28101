"""Export to ONNX."""

from paddle import _lazy
from sampan.jit.save_load import export_onnx as export

__all__ = ["export"]


__getattr__, __dir__ = _lazy.attach(__name__)
