"""Layers that hold other layers or parameters."""

from paddle.fluid.dygraph.layers import Layer
from sampan import nn

__all__ = ["LayerList", "ParameterList", "Sequential"]


class LayerList(Layer, nn.LayerList):
    """A list of layers."""


class ParameterList(Layer, nn.ParameterList):
    """A list of parameters."""


class Sequential(Layer, nn.Sequential):
    """Calls its layers in turn."""
