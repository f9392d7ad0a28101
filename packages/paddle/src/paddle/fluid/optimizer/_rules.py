"""The update rules, under Paddle 1.8's names and signatures."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from paddle.fluid.optimizer._base import Optimizer, Rate
from sampan import optimizer
from sampan.core import Tensor
from sampan.optimizer._optimizer import WeightDecay
from sampan.optimizer.clip import ClipGradBase

__all__ = ["SGD", "Adam", "AdamOptimizer", "Momentum", "MomentumOptimizer", "SGDOptimizer"]

_Parameters: TypeAlias = Iterable[Tensor] | None


class SGDOptimizer(Optimizer, optimizer.SGD):
    """Plain gradient descent."""

    type = "sgd"

    def __init__(
        self,
        learning_rate: Rate,
        parameter_list: _Parameters = None,
        regularization: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)


class MomentumOptimizer(Optimizer, optimizer.Momentum):
    """Gradient descent along a decaying sum of the gradients."""

    type = "momentum"

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        parameter_list: _Parameters = None,
        use_nesterov: bool = False,
        regularization: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate,
            parameter_list,
            regularization,
            grad_clip,
            name,
            momentum=momentum,
            use_nesterov=use_nesterov,
        )


class AdamOptimizer(Optimizer, optimizer.Adam):
    """Adam, with ``epsilon`` added to the root before its bias is corrected."""

    type = "adam"
    _epsilon_hat = True

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        parameter_list: _Parameters = None,
        regularization: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        lazy_mode: bool = False,
    ) -> None:
        super().__init__(
            learning_rate,
            parameter_list,
            regularization,
            grad_clip,
            name,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            lazy_mode=lazy_mode,
        )


SGD = SGDOptimizer
Momentum = MomentumOptimizer
Adam = AdamOptimizer
