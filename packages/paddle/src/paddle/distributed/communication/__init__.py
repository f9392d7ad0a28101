"""The collectives, where libraries import them from."""

from paddle.distributed.communication import group, stream
from sampan.distributed import *
