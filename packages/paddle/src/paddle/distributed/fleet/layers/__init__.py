"""Layers for kinds of parallelism."""

from paddle.distributed.fleet.layers import mpu

__all__ = ["mpu"]
