"""The collectives, where libraries import them from."""

from paddle.distributed.communication import group, stream
from paddle.distributed.communication.reduce import reduce
from sampan.distributed import *
