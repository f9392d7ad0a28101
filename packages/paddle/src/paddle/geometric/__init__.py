"""Graph learning: reductions over segments, message passing and the sampling of neighbors."""

from paddle import _lazy
from paddle.geometric import message_passing, sampling
from paddle.geometric.message_passing import *
from paddle.geometric.sampling import *

__all__ = [*message_passing.__all__, *sampling.__all__]

__getattr__, __dir__ = _lazy.attach(__name__)
