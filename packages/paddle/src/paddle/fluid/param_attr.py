"""The settings of parameters."""

from sampan.nn import ParamAttr

__all__ = ["ParamAttr"]
