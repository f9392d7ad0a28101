"""The layers of quantized models."""

from paddle import _lazy
from paddle.nn.quant import format, qat, quant_layers
from paddle.nn.quant.functional_layers import *
from paddle.nn.quant.quant_layers import QuantStub
from paddle.nn.quant.stub import Stub

__all__ = ["Stub"]

__getattr__, __dir__ = _lazy.attach(__name__)
