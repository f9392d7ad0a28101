"""Paddle's ops under ProgramDesc's names: ``op(*tensors, "attribute", value, ...)``."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from paddle._refusals import absence
from sampan.core import Tensor

if TYPE_CHECKING:
    from sampan.inference.convert.schema import PaddleOp

__all__: list[str] = []

_STEP, _MOMENTS = "Param Grad LearningRate", "Moment1 Moment2 Beta1Pow Beta2Pow MasterParam"
_UPDATED = "ParamOut Moment1Out Moment2Out Beta1PowOut Beta2PowOut MasterParamOut"
# The slots that a call fills in order, where they are not the op table's. Some are outputs.
_SLOTS = {
    **dict.fromkeys(["adam", "adamw", "lamb"], f"{_STEP} {_MOMENTS} {_UPDATED}"),
    **dict.fromkeys(["assign", "concat", "split"], "X Out"),
    **dict.fromkeys(["assign_value", "fill_constant"], "Out"),
    "accuracy": "Out Indices Label Correct Total",
    "batch_norm": "X Scale Bias Mean Variance MomentumTensor MeanOut VarianceOut",
    "crop": "X Y Offsets",
    "crop_tensor": "X Shape Offsets",
    "expand": "X ExpandTimes",
    "fake_channel_wise_quantize_dequantize_abs_max": "X Out OutScale",
    "fake_quantize_dequantize_abs_max": "X Out OutScale",
    "gather": "X Index Axis",
    "group_norm": "X Scale Bias Mean Variance",
    "matmul": "X Y Out",
    "momentum": "Param Grad Velocity LearningRate MasterParam ParamOut VelocityOut MasterParamOut",
    "reshape2": "X Shape",
    "rnn": "Input PreState WeightList SequenceLength DropoutState",
    "sequence_mask": "X MaxLenTensor",
    "sgd": "Param LearningRate Grad MasterParam ParamOut MasterParamOut",
    "slice": "Input StartsTensor EndsTensor StartsTensorList EndsTensorList",
    "strided_slice": "Input StartsTensor StartsTensorList EndsTensor EndsTensorList StridesTensor "
    "StridesTensorList",
}
_RETURNED = {
    **dict.fromkeys(["adam", "adamw", "lamb"], _UPDATED),
    **dict.fromkeys(["multiclass_nms", "reshape", "transpose"], "Out"),
    "cross_entropy2": "Y XShape MatchX",
    "distribute_fpn_proposals": "MultiFpnRois RestoreIndex MultiLevelRoIsNum",
    "flatten2": "Out XShape",
    "generate_proposals": "RpnRois RpnRoiProbs RpnRoisNum",
    "gru_unit": "Gate ResetHiddenPrev Hidden",
    "linear_chain_crf": "Alpha EmissionExps TransitionExps LogLikelihood",
    "momentum": "ParamOut VelocityOut MasterParamOut",
    "multiclass_nms2": "Out Index",
    "sgd": "ParamOut MasterParamOut",
}


def _by_slot(name: str, paddle_op: PaddleOp, given: Sequence[Any]) -> dict[str, Any]:
    from sampan.inference.convert.schema import Input

    slots = _SLOTS.get(name, "").split() or [
        each.legacy for each in paddle_op.inputs if isinstance(each, Input)
    ]
    # Integers say how long the listed outputs are, which follows from the attributes.
    tensors = [each for each in given if type(each) is not int]
    if name.startswith("lookup_table") and tensors and tensors[0].dtype.is_floating_point:
        slots = ["W", "Ids"]
    elif name == "batch_norm" and len(tensors) == len(slots) - 1:
        slots.remove("MomentumTensor")  # Paddle 2.2 added it.
    if len(tensors) > len(slots):
        raise TypeError(f"{name}: got {len(tensors)} inputs, but takes {', '.join(slots)}.")
    return dict(zip(slots, tensors, strict=False))


def _call(name: str, is_in_place: bool, arguments: Sequence[Any], release: int) -> Any:
    from sampan.core.ops.inplace import write_inplace
    from sampan.inference.convert import eager

    paddle_op = eager.LEGACY_OPS[name]
    start = next((at for at, x in enumerate(arguments) if isinstance(x, str)), len(arguments))
    names, values = arguments[start::2], arguments[start + 1 :: 2]
    if len(names) != len(values) or not all(isinstance(each, str) for each in names):
        raise TypeError(f"{name}: the inputs must be followed by pairs of a name and a value.")
    inputs, attrs = _by_slot(name, paddle_op, arguments[:start]), zip(names, values, strict=True)
    own = [each.name for each in paddle_op.outputs]
    returned = _RETURNED.get(name, "").split() or own
    read = {each.legacy for each in paddle_op.parameters}
    outputs = {slot: inputs.pop(slot) for slot in {*own, *returned} & inputs.keys() - read}
    with eager.operator(name):
        results = eager.call_by_slots(paddle_op, inputs, dict(attrs), release)
        eager.store_all(results, outputs)
        if is_in_place:
            results[own[0]] = write_inplace(f"{name}_", arguments[0], results[own[0]])
    results |= {slot: x for slot, x in outputs.items() if isinstance(x, Tensor)}
    return results.get(returned[0]) if len(returned) == 1 else tuple(map(results.get, returned))


def _find(name: str, release: int | None = None) -> Callable[..., Any] | None:
    """Return the function for an op, or None. A final underscore makes it edit its first input."""
    if name.startswith("_"):
        return None
    from sampan.inference.convert import eager

    stem = name.removesuffix("_")
    if stem not in eager.LEGACY_OPS:
        return None

    def op(*arguments: Any) -> Any:
        return _call(stem, stem != name, arguments, release or eager.LATEST)

    op.__name__ = op.__qualname__ = name
    return op


def __getattr__(name: str) -> Any:
    if (op := _find(name)) is None:
        raise absence(__name__, name)
    return op
