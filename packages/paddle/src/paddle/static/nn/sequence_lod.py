"""Layers on sequences of different lengths, which Paddle 2 kept from 1.8."""

from paddle.fluid.layers.sequence_lod import *
