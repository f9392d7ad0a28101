"""Elementwise ops fused with what follows them, by the fusion pass and by the backward walk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sampan.core.dispatch.op import Op, Role, composite, registered_ops
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    broadcast_shapes,
    can_broadcast,
    require_fit,
    require_kind,
    require_same_dtype,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.binary import accumulate
from sampan.core.ops.copy import astype, upcast_half
from sampan.core.ops.fused.optimizer import overwrite_all
from sampan.core.ops.shape import broadcast_tensors, sum_like
from sampan.core.tensor import Tensor
from sampan.kernels import _native

__all__: list[str] = []

MAX_LINKS = 16
"""The longest chain that the kernel takes."""

MAX_OPERANDS = 3

_Value = TypeVar("_Value")
# What `kernel_kind` says of a kernel whose inner loop a chain can call.
_HAS_MAP_LOOP = 3


def is_link(op: Op[Any]) -> bool:
    """Return whether the kernel of `elementwise_chain` takes ``op``."""
    return _native.kernel_kind(op.name) == _HAS_MAP_LOOP


def encode_chain(
    links: Mapping[_Value, tuple[Op[Any], Sequence[_Value]]],
) -> tuple[list[_Value], str, tuple[int, ...]]:
    """Return a chain's inputs, names and code. ``links`` has each result's op and operands."""
    read = dict.fromkeys(value for _, operands in links.values() for value in operands)
    inputs = [value for value in read if value not in links]
    numbers = {value: number for number, value in enumerate([*inputs, *links])}
    names = list(dict.fromkeys(op.name for op, _ in links.values()))
    code: list[int] = []
    for op, operands in links.values():
        padding = [-1] * (MAX_OPERANDS - len(operands))
        code += [names.index(op.name), *(numbers[value] for value in operands), *padding]
    return inputs, " ".join(names), tuple(code)


def chain_links(names: str, code: Sequence[int]) -> Iterator[tuple[Op[Any], Sequence[int]]]:
    """Yield each link's op, and the numbers of its operands."""
    known = registered_ops()
    ops = [known.get(name) for name in names.split(" ")]
    for start in range(0, len(code), 1 + MAX_OPERANDS):
        kind, *operands = code[start : start + 1 + MAX_OPERANDS]
        op = ops[kind] if 0 <= kind < len(ops) else None
        if op is None or any(parameter.role is not Role.TENSOR for parameter in op.parameters):
            raise ValueError(f"op {kind} of {names!r} must exist, and take only tensors.")
        arity = len(op.parameters)
        if arity > MAX_OPERANDS or operands[arity:] != [-1] * (MAX_OPERANDS - arity):
            raise ValueError(f"{op.name} takes {arity} operands, but is given {operands}.")
        yield op, operands[:arity]


def _infer_broadcast(inputs: Sequence[Spec]) -> Spec:
    named = {f"inputs[{position}]": spec for position, spec in enumerate(inputs)}
    require_kind(FLOATING, **named)
    require_same_dtype(**named)
    return Spec(broadcast_shapes(*(spec.shape for spec in inputs)), inputs[0].dtype)


def _infer(
    inputs: Sequence[Spec], names: str, code: Sequence[int], results: Sequence[int]
) -> list[Spec]:
    links = list(chain_links(names, code))
    for count, (op, operands) in enumerate(links, len(inputs)):
        if not operands or not all(0 <= number < count for number in operands):
            raise ValueError(f"{op.name} reads {operands}, but only {count} values precede it.")
    if len(code) != len(links) * (1 + MAX_OPERANDS):
        raise ValueError(f"code has {len(code)} numbers, which do not make whole links.")
    if not results or len(set(results) & set(range(len(links)))) != len(results):
        raise ValueError(f"results is {results}, but must name different links of {len(links)}.")
    return [_infer_broadcast(inputs)] * len(results)


@composite(infer=_infer)
def elementwise_chain(
    inputs: Sequence[Tensor], names: str, code: tuple[int, ...], results: tuple[int, ...]
) -> list[Tensor]:
    """Apply a chain of ops to broadcast inputs, and return the values of the links ``results``.

    A link is four numbers of ``code``: a position among the space-separated op ``names``, and
    three operands, padded with -1. Operands count through the inputs and then the earlier links.
    """
    values = broadcast_tensors(inputs)
    for op, operands in chain_links(names, code):
        values.append(op(*(values[number] for number in operands)))
    return [values[len(inputs) + link] for link in results]


def _widened(x: Spec) -> Spec:
    return Spec(x.shape, DType.FLOAT32) if x.dtype.is_half else x


def _infer_overwrite(
    targets: Sequence[Spec],
    inputs: Sequence[Spec],
    names: str,
    code: Sequence[int],
    results: Sequence[int],
) -> list[Spec]:
    wanted = _infer(list(map(_widened, inputs)), names, code, results)
    if len(targets) != len(wanted) or not all(
        _widened(x).dtype is y.dtype and shapes_match(x.shape, y.shape)
        for x, y in zip(targets, wanted, strict=True)
    ):
        raise ValueError(f"targets is {list(targets)}, but the results are {wanted}.")
    return []


@composite(infer=_infer_overwrite, mutates=["targets"])
def overwrite_chain(
    targets: Sequence[Tensor],
    inputs: Sequence[Tensor],
    names: str,
    code: tuple[int, ...],
    results: tuple[int, ...],
) -> None:
    """Write the results of `elementwise_chain` over ``targets``, which may be among the inputs.

    Half precision is computed in float32, and rounded only as it is written.
    """
    values = elementwise_chain(list(map(upcast_half, inputs)), names, code, results)
    overwrite_all(targets, [astype(x, y.dtype) for x, y in zip(values, targets, strict=True)])


def _infer_map(inputs: Sequence[Spec], op_name: str) -> Spec:
    op = registered_ops().get(op_name)
    if op is None or Trait.ELEMENTWISE not in op.traits:
        raise ValueError(f"op_name is {op_name!r}, but must be that of an elementwise op.")
    if [parameter.role for parameter in op.parameters] != [Role.TENSOR] * len(inputs):
        raise ValueError(f"{op_name} does not take {len(inputs)} tensors and nothing else.")
    return _infer_broadcast(inputs)


def _infer_accumulate_map(total: Spec, inputs: Sequence[Spec], op_name: str) -> list[Spec]:
    require_fit(_infer_map(inputs, op_name), total)
    return []


@composite(infer=_infer_accumulate_map, mutates=["total"])
def accumulate_map(total: Tensor, inputs: Sequence[Tensor], op_name: str) -> None:
    """Add the op's result into the memory of ``total``, which no input overlaps."""
    accumulate(total, registered_ops()[op_name](*inputs))


def _infer_sum_map_like(inputs: Sequence[Spec], like: Spec, op_name: str) -> Spec:
    mapped = _infer_map(inputs, op_name)
    if not can_broadcast(like.shape, mapped.shape):
        raise ValueError(f"like has shape {like.shape}, which must broadcast to {mapped.shape}.")
    return Spec(like.shape, mapped.dtype)


@composite(infer=_infer_sum_map_like, constants=["like"])
def sum_map_like(inputs: Sequence[Tensor], like: Tensor, op_name: str) -> Tensor:
    """Do `sum_like` on the result of the op ``op_name``, of which the kernel holds only a tile."""
    return sum_like(registered_ops()[op_name](*inputs), like)
