"""Paddle's passes that quantize a Program. PaddleSlim imports them, but they are not offered."""

from paddle import _lazy
from paddle._refusals import not_offered

_NAMES = """AddQuantDequantForInferencePass AddQuantDequantPass AddQuantDequantPassV2
    ConvertToInt8Pass OutScaleForInferencePass OutScaleForTrainingPass PostTrainingQuantization
    PostTrainingQuantizationProgram QuantWeightPass QuantizationFreezePass QuantizationTransformPass
    QuantizationTransformPassV2 WeightQuantization"""
_WHAT = "the passes that quantize a Program. Use paddle.quantization on the Layer"

globals().update({name: not_offered(name, _WHAT) for name in _NAMES.split()})

IrGraph = not_offered("IrGraph", "Paddle's graph for passes")
load_variable_data = not_offered("load_variable_data", _WHAT)
# The types of op that the passes handle, and so none.
SUPPORT_ACT_QUANTIZATION_OP_DICT: dict[str, object] = {}
SUPPORT_WEIGHT_QUANTIZATION_OP_DICT: dict[str, object] = {}
SUPPORT_QUANTIZATION_OP_DICT: dict[str, object] = {}

__getattr__, __dir__ = _lazy.attach(__name__)
