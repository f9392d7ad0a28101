"""What Paddle's ops compute, a family to a module. Importing a module defines its ops."""

from sampan.inference.convert.ops import (  # noqa: F401
    arithmetic,
    arrangement,
    creation,
    detection,
    effects,
    fluid,
    layers,
    linalg,
    losses,
    optimizers,
    resizing,
    sequences,
    slicing,
    special,
    training,
)
from sampan.inference.convert.stored import calls as stored_calls  # noqa: F401
