"""Layers, their functional forms, and the initializers of their parameters.

They load on first use, since a saved model needs the functional forms alone.
"""

from typing import TYPE_CHECKING

from sampan.core import lazy as _lazy

if TYPE_CHECKING:
    from sampan.nn import functional as functional
    from sampan.nn import initializer as initializer
    from sampan.nn.layer import Layer as Layer
    from sampan.nn.layers import *
    from sampan.nn.parameters import ParamAttr as ParamAttr
    from sampan.nn.parameters import create_parameter as create_parameter
else:
    __getattr__, __dir__ = _lazy.attach(
        __name__,
        {
            "Layer": "layer",
            "ParamAttr": "parameters",
            "create_parameter": "parameters",
            "functional": "functional",
            "initializer": "initializer",
        },
        others="layers",
    )
