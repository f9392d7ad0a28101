"""The export of each primitive op, a family to a module.

An export takes the op's arguments, and calls `emit` for an op of ONNX's, or other ops of Sampan's,
which are exported in turn. A composite needs one only to become a standard op of ONNX's.
"""

from sampan.inference.onnx.ops import (  # noqa: F401
    activation,
    control_flow,
    conv,
    creation,
    crf,
    detection,
    effects,
    indexing,
    interpolate,
    linalg,
    logic,
    math,
    nms,
    nn,
    pool,
    quantization,
    random,
    reduction,
    rnn,
    search,
    sequence,
    shape,
    tensor_array,
)
