"""Gradients, hooks and functional derivatives."""

from paddle import _lazy
from sampan.autograd import *
from sampan.autograd import PyLayer as Function
from sampan.autograd import __all__ as __all__
from sampan.core import enable_grad, is_grad_enabled, no_grad, set_grad_enabled

__getattr__, __dir__ = _lazy.attach(__name__)
