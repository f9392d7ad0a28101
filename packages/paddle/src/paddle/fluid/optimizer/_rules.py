"""The update rules, under Paddle 1.8's names and signatures."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

from paddle.fluid.optimizer._base import Optimizer, Rate
from sampan import optimizer
from sampan.core import Tensor, ops
from sampan.optimizer.clip import ClipGradBase, ClipGradByNorm, Pair
from sampan.optimizer.fused_step import Batch
from sampan.optimizer.param_groups import Group, WeightDecay

__all__ = [
    "SGD",
    "Adadelta",
    "AdadeltaOptimizer",
    "Adagrad",
    "AdagradOptimizer",
    "Adam",
    "AdamOptimizer",
    "Adamax",
    "AdamaxOptimizer",
    "DecayedAdagrad",
    "DecayedAdagradOptimizer",
    "Dpsgd",
    "DpsgdOptimizer",
    "Ftrl",
    "FtrlOptimizer",
    "Lamb",
    "LambOptimizer",
    "LarsMomentum",
    "LarsMomentumOptimizer",
    "Momentum",
    "MomentumOptimizer",
    "RMSProp",
    "RMSPropOptimizer",
    "SGDOptimizer",
]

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


class AdagradOptimizer(Optimizer, optimizer.Adagrad):
    """Divides the gradient by the root of the sum of its squares so far."""

    type = "adagrad"

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameter_list: _Parameters = None,
        regularization: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(
            learning_rate,
            parameter_list,
            regularization,
            grad_clip,
            name,
            epsilon=epsilon,
            initial_accumulator_value=initial_accumulator_value,
        )


class DecayedAdagradOptimizer(Optimizer, optimizer.DecayedAdagrad):
    """Divides the gradient by the root of a running mean of its square."""

    type = "decayed_adagrad"

    def __init__(
        self,
        learning_rate: Rate,
        decay: float = 0.95,
        epsilon: float = 1e-6,
        parameter_list: _Parameters = None,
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
            decay=decay,
            epsilon=epsilon,
        )


class AdadeltaOptimizer(Optimizer, optimizer.Adadelta):
    """Adadelta that ignores ``learning_rate``, and sizes a step by a mean that includes it."""

    type = "adadelta"
    _counts_own_step = True

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameter_list: _Parameters = None,
        regularization: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, parameter_list, regularization, grad_clip, name, epsilon=epsilon, rho=rho
        )

    def _update(self, batch: Batch, group: Group) -> None:
        super()._update(batch._replace(rate=ops.ones_like(batch.rate)), group)


class AdamaxOptimizer(Optimizer, optimizer.Adamax):
    """Adam that divides by a decaying maximum of the gradient's size."""

    type = "adamax"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameter_list: _Parameters = None,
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
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
        )


class RMSPropOptimizer(Optimizer, optimizer.RMSProp):
    """Divides the gradient by its recent size, with optional momentum."""

    type = "rmsprop"

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameter_list: _Parameters = None,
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
            rho=rho,
            epsilon=epsilon,
            momentum=momentum,
            centered=centered,
        )


class FtrlOptimizer(Optimizer, optimizer.Ftrl):
    """Follow the regularized leader."""

    type = "ftrl"

    def __init__(
        self,
        learning_rate: Rate,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameter_list: _Parameters = None,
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
            l1=l1,
            l2=l2,
            lr_power=lr_power,
        )


class LarsMomentumOptimizer(Optimizer, optimizer.LarsMomentum):
    """Momentum with a rate for each parameter, by the ratio of its norm to its gradient's."""

    type = "lars_momentum"

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: _Parameters = None,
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
            lars_coeff=lars_coeff,
            lars_weight_decay=lars_weight_decay,
        )


class LambOptimizer(Optimizer, optimizer.Lamb):
    """Lamb that scales every parameter's step, and corrects no bias."""

    type = "lamb"
    _corrects_bias = False

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameter_list: _Parameters = None,
        regularization: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate,
            parameter_list,
            regularization,
            grad_clip,
            name,
            lamb_weight_decay=lamb_weight_decay,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            exclude_from_weight_decay_fn=exclude_from_weight_decay_fn,
            always_adapt=True,
        )


Adagrad = AdagradOptimizer
DecayedAdagrad = DecayedAdagradOptimizer
Adadelta = AdadeltaOptimizer
Adamax = AdamaxOptimizer
RMSProp = RMSPropOptimizer
Ftrl = FtrlOptimizer
LarsMomentum = LarsMomentumOptimizer
Lamb = LambOptimizer
SGD = SGDOptimizer
Momentum = MomentumOptimizer
Adam = AdamOptimizer


class DpsgdOptimizer(SGDOptimizer):
    """Clips each gradient to the norm ``clip``, and adds noise (Abadi and others, 2016).

    The noise has the standard deviation ``sigma / batch_size``.
    """

    type = "dpsgd"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        clip: float = 0.9,
        batch_size: float = 0.999,
        sigma: float = 1e-8,
        parameter_list: _Parameters = None,
    ) -> None:
        super().__init__(learning_rate, parameter_list)
        self._clip, self._noise = clip, sigma / batch_size

    def _clipped(self, pairs: list[Pair], group: Group) -> list[Pair]:
        clipped = ClipGradByNorm(self._clip)(super()._clipped(pairs, group))
        return [(p, grad + ops.randn(p.shape, grad.dtype) * self._noise) for p, grad in clipped]


Dpsgd = DpsgdOptimizer
