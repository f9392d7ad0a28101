"""Optimizers, with their learning-rate schedules, gradient clipping and weight decay."""

import sampan.autograd  # noqa: F401 (It gives tensors the `backward` that fills their gradients.)
from sampan.optimizer import lr
from sampan.optimizer.adam import Adam, AdamW
from sampan.optimizer.adam_variants import Adamax, Lamb, NAdam, RAdam
from sampan.optimizer.adaptive import Adadelta, Adagrad, DecayedAdagrad, Ftrl, RMSProp
from sampan.optimizer.averaging import ExponentialMovingAverage, LookAhead, ModelAverage
from sampan.optimizer.clip import (
    ClipGradByGlobalNorm,
    ClipGradByNorm,
    ClipGradByValue,
    clip_grad_norm_,
    clip_grad_value_,
)
from sampan.optimizer.grad_scaler import GradScaler
from sampan.optimizer.lbfgs import LBFGS
from sampan.optimizer.optimizer import Optimizer
from sampan.optimizer.regularizer import L1Decay, L2Decay
from sampan.optimizer.sgd import SGD, Momentum
from sampan.optimizer.sgd_variants import ASGD, LarsMomentum, Rprop

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "DecayedAdagrad",
    "ExponentialMovingAverage",
    "Ftrl",
    "GradScaler",
    "L1Decay",
    "L2Decay",
    "Lamb",
    "LarsMomentum",
    "LookAhead",
    "ModelAverage",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
    "clip_grad_norm_",
    "clip_grad_value_",
    "lr",
]
