"""Exports graphs and saved models to ONNX. The ``onnx`` package loads at the first export.

`ops` has the export of each of Sampan's primitive ops, `exporter` applies them to a graph, and
`writer` turns the resulting `nodes` into a file.
"""

from sampan.inference.onnx.model import convert_model, export_graph, save_graph

__all__ = ["convert_model", "export_graph", "save_graph"]
