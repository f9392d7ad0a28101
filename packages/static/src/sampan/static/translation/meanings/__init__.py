"""What Paddle's ops compute, a family to a module. Importing a module defines its ops."""

from sampan.static.translation.meanings import (  # noqa: F401
    arithmetic,
    arrangement,
    creation,
    detection,
    effects,
    layers,
    sequences,
    stored_calls,
)
