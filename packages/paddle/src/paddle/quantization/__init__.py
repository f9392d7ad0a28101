"""Quantizes a Layer: while it trains (`QAT`), or afterwards from sample inputs (`PTQ`)."""

from paddle import _layer_methods, _lazy
from paddle._refusals import not_offered
from paddle.quantization.config import QuantConfig
from paddle.quantization.factory import BaseObserver, BaseQuanter, quanter
from paddle.quantization.imperative import ImperativeQuantAware
from paddle.quantization.quantize import PTQ, QAT

__all__ = ["PTQ", "QAT", "BaseObserver", "BaseQuanter", "QuantConfig", "quanter"]

# PaddleSlim imports these.
_OLD_PTQ = "the older interface of post-training quantization. Use PTQ"
ImperativePTQ = not_offered("ImperativePTQ", _OLD_PTQ)
PTQConfig = not_offered("PTQConfig", _OLD_PTQ)
AbsmaxQuantizer = not_offered("AbsmaxQuantizer", _OLD_PTQ)
HistQuantizer = not_offered("HistQuantizer", _OLD_PTQ)
KLQuantizer = not_offered("KLQuantizer", _OLD_PTQ)
PerChannelAbsmaxQuantizer = not_offered("PerChannelAbsmaxQuantizer", _OLD_PTQ)
SUPPORT_ACT_QUANTIZERS = [AbsmaxQuantizer, HistQuantizer, KLQuantizer]
SUPPORT_WT_QUANTIZERS = [AbsmaxQuantizer, PerChannelAbsmaxQuantizer]

__getattr__, __dir__ = _lazy.attach(__name__)
