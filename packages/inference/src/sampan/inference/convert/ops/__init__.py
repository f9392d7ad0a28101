"""Paddle's ops, a family to a module, with the import and the export of each side by side.

An import, `import_op` or `imports`, declares one of Paddle's ops and computes it in Sampan's. An
export, `export_op` or `exports`, takes the arguments of one of Sampan's ops. It calls `emit` for
an op of Paddle's, or other ops of Sampan's, which are exported in turn. A composite op that has no
export is exported through its body.
"""

from sampan.inference.convert.ops import (  # noqa: F401
    activation,
    control_flow,
    conv,
    creation,
    detection,
    effects,
    fft,
    fluid,
    gather_scatter,
    geometric,
    indexing,
    interpolate,
    linalg,
    loss,
    manipulation,
    math,
    matmul,
    nn,
    norm,
    optimizer,
    pool,
    quantization,
    random,
    reduction,
    rnn,
    search,
    sequence,
    shape,
    special,
    statistics,
    training,
    vision,
)
