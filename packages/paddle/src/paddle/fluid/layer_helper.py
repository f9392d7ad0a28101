"""The way in which Paddle 1.8's layers make variables and append ops by name."""

from paddle.base import layer_helper
from sampan.inference.convert.releases import PADDLE_1_8

__all__ = ["LayerHelper"]


class LayerHelper(layer_helper.LayerHelper):
    """Its ops follow Paddle 1.8's rules, under which no result is 0-D."""

    _release = PADDLE_1_8
