"""The layers and the weight-only products of quantized models."""

from paddle import _lazy
from paddle.nn.quant import format, qat, quant_layers
from paddle.nn.quant.functional_layers import *
from paddle.nn.quant.quant_layers import QuantStub
from paddle.nn.quant.stub import Stub
from sampan.nn.functional.weight_only import *

__all__ = ["Stub", "llm_int8_linear", "weight_dequantize", "weight_only_linear", "weight_quantize"]

__getattr__, __dir__ = _lazy.attach(__name__)
