"""Functions as layers, so that quantization can find and wrap them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.nn import Layer

__all__ = [
    "FloatFunctionalLayer",
    "add",
    "concat",
    "divide",
    "flatten",
    "matmul",
    "multiply",
    "reshape",
    "subtract",
    "transpose",
]


class FloatFunctionalLayer(Layer):
    """Calls the function whose name its class has."""

    _function: Callable[..., Tensor]

    def forward(self, *inputs: Any, **kwargs: Any) -> Tensor:
        """Take the function's arguments."""
        return type(self)._function(*inputs, **kwargs)


def _layer(function: Any) -> Any:
    members = {"_function": staticmethod(function), "__module__": __name__}
    return type(function.__name__, (FloatFunctionalLayer,), members)


add, subtract, multiply, divide = map(_layer, (ops.add, ops.subtract, ops.multiply, ops.divide))
concat, flatten, matmul = map(_layer, (ops.concat, ops.flatten, ops.matmul))
reshape, transpose = map(_layer, (ops.reshape, ops.transpose))
