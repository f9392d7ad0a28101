"""Layers as functions, which take any weights as arguments.

>>> import paddle.nn.functional as F
>>> F.relu(paddle.to_tensor([-1.0, 2.0])).tolist()
[0.0, 2.0]
"""

from typing import TYPE_CHECKING

from paddle import _keywords, _lazy
from sampan.core.ops.inplace import in_place as _in_place
from sampan.nn import functional as _functional
from sampan.nn.functional import *

logsigmoid = _functional.log_sigmoid
softmax_ = _in_place(_functional.softmax)


if not TYPE_CHECKING:
    __all__ = [*_functional.__all__, "logsigmoid", "softmax_"]
    _keywords.respell(globals(), __all__)

__getattr__, __dir__ = _lazy.attach(
    __name__,
    {
        **dict.fromkeys(
            ["class_center_sample", "sparse_attention"], "paddle.nn.functional._sampled"
        ),
        "diag_embed": "paddle.tensor",
        "flash_attn_qkvpacked": "paddle.nn.functional.flash_attention",
    },
)
