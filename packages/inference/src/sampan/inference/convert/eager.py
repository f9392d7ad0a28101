"""Calls Paddle's ops by name, eagerly or in a graph, as a file's ops are imported."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from sampan.core import Tensor, no_grad, ops
from sampan.core.arguments import as_list
from sampan.core.dispatch.op import Op, Role, registered_ops
from sampan.core.dtypes import as_dtype
from sampan.inference.convert.ops import declare_ops
from sampan.inference.convert.releases import LATEST, PADDLE_2
from sampan.inference.convert.schema import DTYPE, LEGACY_OPS, PIR_OPS, Attr, PaddleOp, Parameter
from sampan.inference.convert.stored.calls import PYTHON_NAMESPACE
from sampan.io import program_desc as desc
from sampan.static.ir.builder import current_builder
from sampan.static.ir.variable import Variable
from sampan.static.static_mode import operator

declare_ops()

__all__ = [
    "HINTS",
    "LATEST",
    "LEGACY_OPS",
    "PIR_OPS",
    "Attr",
    "append_op",
    "call",
    "call_by_slots",
    "operator",
    "store",
    "store_all",
]

# These choose among kernels, or repeat what the inputs say, so no result depends on them.
HINTS = frozenset(
    """force_cpu fuse_with_relu in_dtype infer_flags is_distributed is_sparse is_test lazy_mode
    min_row_size_to_use_multithread mkldnn_data_type multi_precision name op_device op_namescope
    op_role op_role_var remote_prefetch use_cudnn use_mkldnn use_onednn""".split()  # noqa: SIM905
)
# An op's function does not take these, which is right only while they are unset.
_UNREAD = frozenset({"exclusive", "fix_seed", "reverse", "seed_tensor"})
_TESTS_BY_DEFAULT = frozenset({"quantize_linear"})


def _is_unset(value: Any) -> bool:
    return value is None or value is False or (isinstance(value, (list, tuple, str)) and not value)


def _as_argument(parameter: Parameter, value: Any) -> Any:
    if isinstance(parameter, Attr) and parameter.type is DTYPE and value is not None:
        return desc.DTYPES.get(value) if type(value) is int else as_dtype(value).label
    return list(value) if isinstance(value, tuple) else value


def call(paddle_op: PaddleOp, given: Mapping[str, Any], release: int = LATEST) -> dict[str, Any]:
    """Return by slot what an op computes from arguments that have PIR's names."""
    arguments, known = {"is_test": paddle_op.name in _TESTS_BY_DEFAULT, "release": release}, set()
    for each in paddle_op.parameters:
        known.add(each.name)
        if (value := given.get(each.name)) is not None:
            arguments[each.name] = _as_argument(each, value)
        if each.unused and each.name in _UNREAD:
            known.remove(each.name)
    if unknown := [n for n, x in given.items() if not (n in known or n in HINTS or _is_unset(x))]:
        raise NotImplementedError(f"{paddle_op.name}: Sampan does not offer its {unknown[0]}.")
    for first in paddle_op.parameters[:1]:
        if not (first.unused or isinstance(first, Attr)) and first.name not in arguments:
            raise ValueError(f"{paddle_op.name}: its input {first.legacy} is missing.")
    with no_grad() if paddle_op.is_optimizer else contextlib.nullcontext():
        results = paddle_op.call(arguments)
    if release < PADDLE_2:
        results = [x.reshape([1]) if isinstance(x, Tensor) and not x.ndim else x for x in results]
    operands = [x for each in arguments.values() for x in as_list(each) if isinstance(x, Tensor)]
    return {
        slot.name: ops.clone(x) if any(x is each for each in operands) else x
        for slot, x in zip(paddle_op.outputs, results, strict=False)
        if x is not None
    }


def call_by_slots(
    paddle_op: PaddleOp, inputs: Mapping[str, Any], attrs: Mapping[str, Any], release: int = LATEST
) -> dict[str, Any]:
    """Like `call`, with ProgramDesc's names. A tensor in a slot overrides an attribute."""
    inputs, attrs, given = dict(inputs), dict(attrs), {}
    for each in paddle_op.parameters:
        if isinstance(each, Attr) and each.legacy in attrs:
            given[each.name] = attrs.pop(each.legacy)
        for slot in each.slots:
            if tensors := [x for x in as_list(inputs.pop(slot.legacy, None)) if x is not None]:
                if len(tensors) > 1 and not slot.is_list:
                    raise ValueError(
                        f"{paddle_op.name}: {slot.legacy} takes one tensor, not {len(tensors)}."
                    )
                given[each.name] = tensors if slot.is_list else tensors[0]
    # A file lists every attribute, so the table has no need of these defaults.
    rank = getattr(next(iter(given.values()), None), "ndim", 4) - 2
    is_windowed = "conv" in paddle_op.name or "pool" in paddle_op.name
    usual = {"strides": [1] * rank, "paddings": [0] * rank} if is_windowed else {"dim": [0]}
    for each in paddle_op.parameters:
        if (
            isinstance(each, Attr)
            and each.default is None
            and each.type.is_list
            and each.legacy in usual
        ):
            given.setdefault(each.name, usual[each.legacy])
    return call(paddle_op, {**inputs, **attrs, **given}, release)


def store(target: Tensor, result: Tensor) -> None:
    """Make ``target``, which may be blank, an op's output."""
    builder = current_builder()
    if builder is not None and isinstance(target, Variable):
        stops = target._value.blocks_gradient
        builder.assign(target, result.detach() if stops else result)
    elif target._is_initialized():
        ops.assign(result, target)
    else:
        own = result.detach().clone() if target.stop_gradient else result.clone()
        target.data = own
        target._use_history_of(own)


def store_all(results: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
    """Store results by slot. An output that only Paddle's backward pass reads stays blank."""
    for slot, result in results.items():
        targets = [x for x in as_list(outputs.get(slot)) if x is not None]
        if targets and len(targets) != len(as_list(result)):
            raise ValueError(
                f"The output {slot} has {len(targets)} variables, but the op gives "
                f"{len(as_list(result))}."
            )
        for target, x in zip(targets, as_list(result), strict=False):
            store(target, x)


def _call_registered(custom: Op[Any], given: Mapping[str, Any]) -> list[Tensor]:
    """Call a custom op, whose parameters the keys name in upper or lower case."""
    arguments = {name.lower(): value for name, value in given.items()}
    for each in custom.parameters:
        if each.role in (Role.TENSOR, Role.OPTIONAL) and each.name in arguments:
            (arguments[each.name],) = as_list(arguments[each.name])
    return as_list(custom(**arguments))


def append_op(
    type: str | None,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    attrs: Mapping[str, Any],
    release: int = LATEST,
) -> None:
    """Call one of Paddle's ops or a custom one, and store its results in ``outputs``."""
    if type is None:
        raise ValueError("`type` to initialized an Operator can not be None.")
    with operator(type):
        if paddle_op := LEGACY_OPS.get(type) or PIR_OPS.get(type):
            # An array is an output of the op that writes to it.
            edited = {p.legacy for p in paddle_op.parameters if p.name == "array"} & {*outputs}
            given = {**{slot: outputs[slot] for slot in edited}, **inputs}
            results = call_by_slots(paddle_op, given, attrs, release)
            if outputs and results.keys().isdisjoint(outputs):
                raise ValueError(f"{type}: its outputs are {list(results)}, not {list(outputs)}.")
            store_all({s: x for s, x in results.items() if s not in edited}, outputs)
        elif custom := registered_ops().get(PYTHON_NAMESPACE + type) or registered_ops().get(type):
            targets = [each for listed in outputs.values() for each in as_list(listed)]
            for target, x in zip(
                targets, _call_registered(custom, {**inputs, **attrs}), strict=False
            ):
                store(target, x)
        else:
            raise ValueError(f'Operator "{type}" has not been registered.')
