"""Export to ONNX."""

from sampan.jit.save_load import export_onnx as export

__all__ = ["export"]
