"""Optimizers."""

from paddle.optimizer import lr
from sampan.optimizer import ASGD, LBFGS, Adadelta, Adagrad, Adamax, Lamb, NAdam, RAdam, RMSProp, Rprop, SGD, Adam, AdamW, Momentum, Optimizer

__all__ = ["ASGD", "LBFGS", "Adadelta", "Adagrad", "Adamax", "Lamb", "NAdam", "RAdam", "RMSProp", "Rprop", "SGD", "Adam", "AdamW", "Momentum", "Optimizer", "lr"]
