"""Branches and loops that a graph decides when it runs. In dynamic mode they are plain Python.

Each is one pure op whose attribute is a subgraph. `subgraph` says how code that edits variables,
changes state and draws random numbers is made pure.
"""

from sampan.static.control_flow import scan  # noqa: F401  (It gives builders their loops.)
from sampan.static.control_flow.cond import case, cond, switch_case
from sampan.static.control_flow.tensor_array import (
    TensorArray,
    array_length,
    array_read,
    array_write,
    create_array,
    tensor_array_to_tensor,
)
from sampan.static.control_flow.while_loop import while_loop

__all__ = [
    "TensorArray",
    "array_length",
    "array_read",
    "array_write",
    "case",
    "cond",
    "create_array",
    "switch_case",
    "tensor_array_to_tensor",
    "while_loop",
]
