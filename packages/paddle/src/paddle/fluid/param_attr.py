"""The settings of parameters."""

from paddle.static._weight_norm import WeightNormParamAttr
from sampan.nn import ParamAttr

__all__ = ["ParamAttr", "WeightNormParamAttr"]
