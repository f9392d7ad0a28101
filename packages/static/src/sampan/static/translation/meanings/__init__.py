"""What Paddle's ops compute, a family to a module. Importing a module defines its ops."""

from sampan.static.translation.meanings import (  # noqa: F401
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
    stored_calls,
    training,
)
