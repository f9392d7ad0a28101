"""The collectives, where libraries import them from."""

from paddle import _lazy
from paddle.distributed.communication import group, stream
from paddle.distributed.communication.reduce import reduce
from sampan.distributed import *

__getattr__, __dir__ = _lazy.attach(__name__)
