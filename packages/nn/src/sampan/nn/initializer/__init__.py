"""Rules for the first values of parameters."""

from sampan.nn.initializer.base import Initializer, set_global_initializer
from sampan.nn.initializer.basic import (
    Assign,
    Bilinear,
    Constant,
    Dirac,
    Normal,
    TruncatedNormal,
    Uniform,
)
from sampan.nn.initializer.variance_scaling import (
    KaimingNormal,
    KaimingUniform,
    Orthogonal,
    XavierNormal,
    XavierUniform,
    calculate_gain,
)

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]
