"""How Sampan's ops are written in Paddle's, a family to a module.

A spelling takes an op's arguments. It calls `emit` for an op of Paddle's, or other ops of Sampan's,
which are spelled in turn. A composite op that has none is spelled through its body.
"""

from sampan.inference.convert.exports import (  # noqa: F401
    arithmetic,
    arrangement,
    control,
    effects,
    layers,
    linalg,
    optimizers,
    recurrence,
    sequences,
    special,
)
