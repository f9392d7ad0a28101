"""The base class of initializers, and the global defaults."""

from __future__ import annotations

from typing import Any, TypeAlias

from sampan.core import DType, Tensor
from sampan.core.ops.creation import zeros
from sampan.core.state import initialize

Shape: TypeAlias = tuple[int, ...]


class Initializer:
    """A rule for a parameter's first value.

    A subclass defines `make`, or else `forward` as those written for Paddle do.
    """

    def make(self, shape: Shape, dtype: DType) -> Tensor:
        """Return a new value."""
        blank = zeros(shape, dtype)
        self(blank, None)
        return blank

    def forward(self, var: Tensor, block: Any = None) -> None:
        """Write a new value into ``var``."""
        if type(self).make is Initializer.make:
            raise NotImplementedError(f"{type(self).__name__} defines neither make nor forward.")
        initialize(var, lambda: self.make(tuple(var.shape), var.dtype))

    def __call__(self, param: Tensor, block: Any = None) -> None:
        """Give an existing tensor a new value. It knows its own block, so ``block`` is unused."""
        if not isinstance(param, Tensor):
            raise TypeError(
                f"{type(self).__name__}: param must be a Tensor, not {type(param).__name__}."
            )
        self.forward(param, block)


_global: dict[bool, Initializer | None] = {}


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Initialize later weights and biases so, unless their ParamAttr says how. None undoes it."""
    for name, value in [("weight_init", weight_init), ("bias_init", bias_init)]:
        if value is not None and not isinstance(value, Initializer):
            raise TypeError(
                f"set_global_initializer: {name} is {value!r}, but must be an initializer or None."
            )
    _global.update({False: weight_init, True: bias_init})


def global_initializer(is_bias: bool) -> Initializer | None:
    """Return what `set_global_initializer` chose for biases, or for weights."""
    return _global.get(bool(is_bias))
