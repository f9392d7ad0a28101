"""Vision."""

from paddle.vision import ops
