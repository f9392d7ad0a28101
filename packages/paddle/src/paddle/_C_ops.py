"""Paddle's ops under PIR's names, with their inputs and attributes in order.

Up to Paddle 2.3 this module held what is now `_legacy_C_ops`, so such calls work here too.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from paddle import _legacy_C_ops, version
from paddle._refusals import absence
from sampan.core import Tensor, ops
from sampan.core.ops.inplace import write_inplace
from sampan.core.places import Place

if TYPE_CHECKING:
    from sampan.inference.convert.schema import PaddleOp

__all__: list[str] = []

_WINDOW = "padding_algorithm groups dilations data_format"
_ADAM = "param grad learning_rate moment1 moment2 {}beta1_pow beta2_pow master_param skip_update"
_TUNING = "lazy_mode min_row_size_to_use_multithread multi_precision use_global_beta_pow"
_INTERPOLATIONS = [f"{n}_interp" for n in ("nearest", "linear", "bilinear", "trilinear", "bicubic")]
# The parameters in the order of a call, where that is not the op table's. Releases that differ
# are divided by `|`, and told apart by the number of arguments.
_ORDERS = {
    **{
        name: f"{_ADAM.format('')} {rest} | {_ADAM.format('moment2_max ')} {rest} amsgrad"
        for name, own in [("adam", ""), ("adamw", "lr_ratio coeff with_decay")]
        for rest in [f"beta1 beta2 epsilon {own} {_TUNING}"]
    },
    **dict.fromkeys(["conv3d", "depthwise_conv2d"], f"input filter strides paddings {_WINDOW}"),
    **dict.fromkeys(
        ["conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose"],
        f"x filter strides paddings output_padding output_size {_WINDOW}",
    ),
    **dict.fromkeys(
        ["pool2d", "pool3d"],
        "x kernel_size strides paddings ceil_mode exclusive data_format pooling_type "
        "global_pooling adaptive padding_algorithm",
    ),
    **dict.fromkeys(
        _INTERPOLATIONS,
        "x out_size size_tensor scale_tensor data_format out_d out_h out_w scale interp_method "
        "align_corners align_mode",
    ),
    **dict.fromkeys(["argmax", "argmin"], "x axis keepdims dtype | x axis keepdims flatten dtype"),
    "assign_value": "output shape dtype values place",
    "box_coder": "prior_box prior_box_var target_box code_type box_normalized axis variance",
    "empty": "shape dtype place",
    "expand_as": "x y target_shape",
    "frobenius_norm": "x axis keepdim reduce_all",
    "full_batch_size_like": "input shape dtype value input_dim_idx output_dim_idx place",
    "gru_unit": "input hidden weight bias activation gate_activation origin_mode",
    "momentum": "param grad velocity learning_rate master_param mu use_nesterov "
    "regularization_method regularization_coeff multi_precision rescale_grad",
    "norm": "x axis epsilon is_test",
    "pad": "x paddings pad_value",
    "randint": "low high shape dtype place",
    "repeat_interleave": "x repeats axis output_size",
    "sequence_pool": "x is_test pooltype pad_value",
    "slice": "input axes starts ends infer_flags decrease_axis",
    "split_with_num": "x num axis",
    "strided_slice": "x axes starts ends strides",
    "sum": "x axis dtype keepdim",
    "truncated_gaussian_random": "shape mean std seed dtype place | "
    "shape mean std seed a b dtype place",
    "uniform": "shape dtype min max seed place",
}
# A call of these leaves out the outputs that only Paddle's backward pass reads.
_HIDING = {
    "dropout",
    "group_norm",
    "huber_loss",
    "instance_norm",
    "layer_norm",
    "rrelu",
    "yolo_loss",
}
# Their calls have slots that the op table lacks, so only `_legacy_C_ops` and `append_op` have them.
_OLD_ONLY = {"coalesce_tensor", "gru", "im2sequence", "lstm", "sequence_conv", "set_value"}
# A file holds other ops in place of these.
_COMPOSED: dict[str, Callable[..., Tensor]] = {
    "empty_like": lambda x, dtype, place: _at(ops.zeros_like(x, dtype), place),
    "linear": lambda x, weight, bias: x @ weight if bias is None else x @ weight + bias,
    "ones": lambda shape, dtype, place: _at(ops.ones(shape, dtype), place),
    "ones_like": lambda x, dtype, place: _at(ops.ones_like(x, dtype), place),
    "zeros": lambda shape, dtype, place: _at(ops.zeros(shape, dtype), place),
    "zeros_like": lambda x, dtype, place: _at(ops.zeros_like(x, dtype), place),
}


def _at(x: Tensor, place: Any) -> Tensor:
    return x.to(place) if isinstance(place, Place) and x._is_initialized() else x


def _by_name(paddle_op: PaddleOp, arguments: Sequence[Any]) -> dict[str, Any]:
    listed = [each.name for each in paddle_op.parameters if not getattr(each, "legacy_only", 0)]
    listed += ["multi_precision"] * paddle_op.is_optimizer
    for order in _ORDERS.get(paddle_op.name, " ".join(listed)).split("|"):
        if len(arguments) <= len(names := order.split()):
            return dict(zip(names, arguments, strict=False))
    raise TypeError(
        f"{paddle_op.name}: got {len(arguments)} arguments, but takes {', '.join(names)}."
    )


def _update(paddle_op: PaddleOp, given: dict[str, Any], results: dict[str, Any]) -> Any:
    """Write an optimizer's results over its inputs, and return those."""
    from sampan.inference.convert import eager

    inputs = {f"{each.legacy}Out": given.get(each.name) for each in paddle_op.parameters}
    slots = [
        s.name for s in paddle_op.outputs if s.name != "Moment2MaxOut" or "moment2_max" in given
    ]
    eager.store_all(results, inputs)
    return (*(inputs.get(slot) for slot in slots), None)


def _not_a_pair(x: Tensor) -> Tensor:
    """Make Paddle 2's ``dropout(...)[0]`` and ``out, mask = dropout(...)`` raise, not take rows."""
    kind: Any = type(x)
    if kind.__name__ in ("Tensor", "Variable"):  # A trace has classes of its own.
        x.__class__ = _single(kind)
    return x


@functools.cache
def _single(kind: Any) -> Any:
    def refuse(*_: object) -> NoReturn:
        raise TypeError(
            "_C_ops.dropout gives one tensor, as in Paddle 3. For Paddle 2's pair, set "
            "SAMPAN_PADDLE_VERSION=2.6.2. For a row, write result[0, ...]."
        )

    def item(x: Tensor, index: Any) -> Any:
        return refuse() if type(index) is int and index in (0, 1) else kind.__getitem__(x, index)

    members = {
        "__getitem__": item,
        "__iter__": refuse,
        "__reduce__": lambda x: x.detach().__reduce__(),
    }
    return type(kind.__name__, (kind,), members)


def _call(paddle_op: PaddleOp, is_in_place: bool, given: dict[str, Any]) -> Any:
    from sampan.inference.convert import eager

    first, place = next(iter(given.values()), None), given.pop("place", None)
    given.pop("output", None)
    with eager.operator(paddle_op.name):
        results = eager.call(paddle_op, given)
        if "ParamOut" in results:
            return _update(paddle_op, given, results)
        hides = paddle_op.name in _HIDING
        slots = [
            s.name
            for s in paddle_op.outputs
            if not (s.legacy_only or s.name == "Reserve" or (hides and s.intermediate))
        ]
        made: list[Any] = [results.get(slot) for slot in slots]
        if is_in_place and isinstance(first, Tensor):
            made[0] = write_inplace(f"{paddle_op.name}_", first, made[0])
    if paddle_op.name == "dropout":
        return (made[0], None) if int(version.major) < 3 else _not_a_pair(made[0])
    return _at(made[0], place) if len(made) == 1 else tuple(made)


def _find(name: str) -> Callable[..., Any] | None:
    if name.startswith("_"):
        return None
    from sampan.inference.convert import eager

    old, name = _legacy_C_ops._find(name), name.removeprefix("final_state_")
    stem = name.removesuffix("_")
    paddle_op = eager.PIR_OPS.get(stem) or eager.PIR_OPS.get(name)
    if paddle_op is None or stem in _OLD_ONLY:
        return _COMPOSED.get(name, old)
    others = eager.LEGACY_OPS[stem].parameters if old else []
    attributes = {each.legacy for each in others if isinstance(each, eager.Attr)} | eager.HINTS

    def op(*arguments: Any, **keywords: Any) -> Any:
        if old and any(isinstance(x, str) and x in attributes for x in arguments):
            return old(*arguments, **keywords)
        return _call(paddle_op, stem != name, _by_name(paddle_op, arguments) | keywords)

    op.__name__ = op.__qualname__ = name
    return op


def __getattr__(name: str) -> Any:
    if (op := _found.get(name) or _find(name)) is None:
        raise absence(__name__, name)
    return _found.setdefault(name, op)


# Ops such as `sum` and `any` would hide the builtins if they became globals.
_found: dict[str, Callable[..., Any]] = {}
