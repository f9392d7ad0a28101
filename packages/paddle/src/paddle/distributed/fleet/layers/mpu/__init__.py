"""Model parallelism of degree 1, so that models written for it run whole on each rank."""

from paddle.distributed.fleet.layers.mpu import mp_layers, mp_ops, random
from paddle.distributed.fleet.layers.mpu.mp_layers import *
from paddle.distributed.fleet.layers.mpu.random import *
