"""The name that stored pickles of parameters refer to."""

from sampan.core.parameter import Parameter

__all__ = ["Parameter"]
