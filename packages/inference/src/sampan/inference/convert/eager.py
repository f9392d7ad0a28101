"""Calls Paddle's ops by name, eagerly or in a graph, with the meanings that files have."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from sampan.core import Tensor, no_grad, ops
from sampan.core.dispatch.op import Op, Role, registered_ops
from sampan.core.dtypes import as_dtype
from sampan.inference.convert import ops as meanings  # noqa: F401
from sampan.inference.convert.releases import LATEST, PADDLE_2
from sampan.inference.convert.schema import BY_NAME, BY_OLD_NAME, Parameter, Signature
from sampan.io import program_desc as desc
from sampan.static.ir.builder import current_builder
from sampan.static.ir.variable import Variable
from sampan.static.program import as_list
from sampan.static.static_mode import operator

# These choose among kernels, or repeat what the inputs say, so no result depends on them.
HINTS = frozenset(
    """force_cpu fuse_with_relu in_dtype infer_flags is_distributed is_sparse is_test lazy_mode
    min_row_size_to_use_multithread mkldnn_data_type multi_precision name op_device op_namescope
    op_role op_role_var remote_prefetch use_cudnn use_mkldnn use_onednn""".split()  # noqa: SIM905
)
# The table leaves these out of an op's meaning, which is right only while they are unset.
_UNREAD = frozenset({"exclusive", "fix_seed", "reverse", "seed_tensor"})


def slot_name(output: str) -> str:
    """Return the name of one of a signature's outputs, without its marks."""
    return output.rstrip("*?-")


def _is_unset(value: Any) -> bool:
    return value is None or value is False or (isinstance(value, (list, tuple, str)) and not value)


def _as_argument(parameter: Parameter, value: Any) -> Any:
    if "t" in (parameter.pir_type, parameter.desc_type) and value is not None:
        return desc.DTYPES.get(value) if type(value) is int else as_dtype(value).label
    return list(value) if isinstance(value, tuple) else value


def call(signature: Signature, given: Mapping[str, Any], release: int = LATEST) -> dict[str, Any]:
    """Return by slot what an op computes from arguments that have PIR's names."""
    arguments, known = {"is_test": False, "release": release}, set()
    for each in signature.parameters:
        known.add(each.name)
        if (value := given.get(each.name)) is not None:
            arguments[each.name] = _as_argument(each, value)
        if not each.is_passed and each.name in _UNREAD:
            known.remove(each.name)
    if strange := [n for n, x in given.items() if not (n in known or n in HINTS or _is_unset(x))]:
        raise NotImplementedError(f"{signature.name}: Sampan does not offer its {strange[0]}.")
    for first in signature.parameters[:1]:
        if first.is_passed and not first.pir_type and first.name not in arguments:
            raise ValueError(f"{signature.name}: its input {first.old_name} is missing.")
    with no_grad() if "ParamOut" in signature.outputs else contextlib.nullcontext():
        results = signature.call(arguments)
    if release < PADDLE_2:
        results = [x.reshape([1]) if isinstance(x, Tensor) and not x.ndim else x for x in results]
    operands = [x for each in arguments.values() for x in as_list(each) if isinstance(x, Tensor)]
    return {
        slot_name(slot): ops.clone(x) if any(x is each for each in operands) else x
        for slot, x in zip(signature.outputs, results, strict=False)
        if x is not None
    }


def call_by_slots(
    signature: Signature, inputs: Mapping[str, Any], attrs: Mapping[str, Any], release: int = LATEST
) -> dict[str, Any]:
    """Like `call`, with ProgramDesc's names. A tensor in a slot overrides an attribute."""
    inputs, attrs, given = dict(inputs), dict(attrs), {}
    for each in signature.parameters:
        if each.desc_type and each.old_name in attrs:
            given[each.name] = attrs.pop(each.old_name)
        for slot in each.slots if each.desc_type else [each.old_name + "*" * each.is_list]:
            if tensors := [x for x in as_list(inputs.pop(slot.rstrip("*"), None)) if x is not None]:
                if len(tensors) > 1 and not slot.endswith("*"):
                    raise ValueError(
                        f"{signature.name}: {slot} has {len(tensors)} tensors, but takes one."
                    )
                given[each.name] = tensors if slot.endswith("*") else tensors[0]
    # A file lists every attribute, so the table has no need of these defaults.
    rank = getattr(next(iter(given.values()), None), "ndim", 4) - 2
    is_windowed = "conv" in signature.name or "pool" in signature.name
    usual = {"strides": [1] * rank, "paddings": [0] * rank} if is_windowed else {"dim": [0]}
    for each in signature.parameters:
        if each.default is None and each.desc_type.isupper() and each.old_name in usual:
            given.setdefault(each.name, usual[each.old_name])
    return call(signature, {**inputs, **attrs, **given}, release)


def store(target: Tensor, result: Tensor) -> None:
    """Make ``target``, which may be blank, an op's output."""
    recorder = current_builder()
    if recorder is not None and isinstance(target, Variable):
        stops = target._value.blocks_gradient
        recorder.assign(target, result.detach() if stops else result)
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


def _call_registered(op: Op[Any], given: Mapping[str, Any]) -> list[Tensor]:
    """Call a custom op, whose parameters the keys name in upper or lower case."""
    arguments = {name.lower(): value for name, value in given.items()}
    for each in op.parameters:
        if each.role in (Role.TENSOR, Role.OPTIONAL) and each.name in arguments:
            (arguments[each.name],) = as_list(arguments[each.name])
    return as_list(op(**arguments))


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
        if signature := BY_OLD_NAME.get(type) or BY_NAME.get(type):
            # An array is an output of the op that writes to it.
            edited = {p.old_name for p in signature.parameters if p.name == "array"} & {*outputs}
            given = {**{slot: outputs[slot] for slot in edited}, **inputs}
            results = call_by_slots(signature, given, attrs, release)
            if outputs and results.keys().isdisjoint(outputs):
                raise ValueError(f"{type}: its outputs are {list(results)}, not {list(outputs)}.")
            store_all({s: x for s, x in results.items() if s not in edited}, outputs)
        elif op := registered_ops().get(type):
            targets = [each for listed in outputs.values() for each in as_list(listed)]
            for target, x in zip(targets, _call_registered(op, {**inputs, **attrs}), strict=False):
                store(target, x)
        else:
            raise ValueError(f'Operator "{type}" has not been registered.')
