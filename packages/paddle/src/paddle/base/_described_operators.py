"""Shows a block's operators with the types, slots and attributes that Paddle 2's would have.

PaddleSlim follows channels through them. The exporter will not do: it picks other ops than Paddle's
own layers record, such as ``brelu`` for ``relu6``, and pruning stops at an unknown op.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from sampan.core.arguments import as_list
from sampan.core.dispatch.op import Role
from sampan.static.ir.graph import Value
from sampan.static.operators import Operator
from sampan.static.program import Block

_Slots = dict[str, list[Value]]
_Description = tuple[str, _Slots, _Slots, dict[str, Any]]

_TYPES = {
    "add": "elementwise_add",
    "avg_pool": "pool2d",
    "clone": "assign",
    "convolution": "conv2d",
    "convolution_transpose": "conv2d_transpose",
    "divide": "elementwise_div",
    "flatten": "flatten_contiguous_range",
    "frozen_batch_norm": "batch_norm",
    "full": "fill_constant",
    "hardsigmoid": "hard_sigmoid",
    "hardswish": "hard_swish",
    "idle_batch_norm": "batch_norm",
    "idle_dropout": "dropout",
    "linear": "matmul_v2",
    "matmul": "matmul_v2",
    "max_pool": "pool2d",
    "mean": "reduce_mean",
    "multiply": "elementwise_mul",
    "reshape": "reshape2",
    "silu": "swish",
    "squeeze": "squeeze2",
    "subtract": "elementwise_sub",
    "sum": "reduce_sum",
    "unsqueeze": "unsqueeze2",
}
# By type, the slots that are not the parameter's name with a capital, and that of the result.
_SLOTS = {
    "batch_norm": {"weight": "Scale", "running_mean": "Mean", "running_var": "Variance", "": "Y"},
    "conv2d": {"x": "Input", "weight": "Filter", "": "Output"},
    "conv2d_transpose": {"x": "Input", "weight": "Filter", "": "Output"},
    "matmul_v2": {"weight": "Y"},
}
# A second output of the result's shape, which only Paddle's backward pass reads.
_SPARE_OUTPUTS = {"dropout": "Mask", "reshape2": "XShape"}


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class DescribedOperator(Operator):
    """An operator with slots. One that only completes the description has no instructions."""

    idx: int
    inputs: _Slots
    outputs: _Slots
    attrs: dict[str, Any]

    @property
    def input_names(self) -> list[str]:
        """The slots of its inputs."""
        return list(self.inputs)

    @property
    def output_names(self) -> list[str]:
        """The slots of its outputs."""
        return list(self.outputs)

    @property
    def input_arg_names(self) -> list[str]:
        """The names of the variables that it reads."""
        return [name for slot in self.inputs for name in self.input(slot)]

    @property
    def output_arg_names(self) -> list[str]:
        """The names of the variables that it writes."""
        return [name for slot in self.outputs for name in self.output(slot)]

    def input(self, slot: str) -> list[str]:
        """Return the names of the variables in an input's slot."""
        return [value.name for value in self.inputs[slot]]

    def output(self, slot: str) -> list[str]:
        """Return the names of the variables in an output's slot."""
        return [value.name for value in self.outputs[slot]]

    def all_attrs(self) -> dict[str, Any]:
        """Return the attributes by name."""
        return dict(self.attrs)


def _type_and_attrs(operator: Operator, inputs: _Slots, rank: int) -> tuple[str, dict[str, Any]]:
    name, attrs = operator.type, operator.all_attrs()
    type = _TYPES.get(name, name)
    if type.startswith("elementwise_"):
        return "scale" if len(inputs) == 1 else type, {"axis": -1}
    if type == "pool2d":
        attrs |= {"ksize": list(attrs["size"]), "pooling_type": name[:3]}
    elif name == "mean" and (rank, sorted(attrs["axes"]), attrs["keepdim"]) == (4, [2, 3], True):
        type, attrs = "pool2d", {"ksize": [1, 1], "pooling_type": "avg"}
    elif name == "flatten":
        attrs |= {key: attrs[key] % (rank or 1) for key in ("start_axis", "stop_axis")}
    elif name == "hardtanh" and (attrs["min"], attrs["max"]) == (0, 6):
        type = "relu6"
    elif name == "interpolate":
        type = "nearest_interp_v2" if attrs["mode"] == "nearest" else "bilinear_interp_v2"
    elif name == "pad" and not any([*attrs["before"][:2], *attrs["after"][:2]]):
        type = "pad3d"
    # PaddleSlim follows a permutation rightly only if it is its own inverse.
    elif name == "transpose" and all(attrs["perm"][a] == b for b, a in enumerate(attrs["perm"])):
        type, attrs["axis"] = "transpose2", list(attrs["perm"])
    return type, attrs


def _descriptions(operator: Operator) -> Iterator[_Description]:
    """Yield Paddle's op, and if it has a bias to add, the addition."""
    named: _Slots = {}
    made = {value for each in operator.instructions for value in each.outputs}
    for each in operator.instructions:
        for parameter, given in zip(each.op.parameters, each.arguments, strict=True):
            values = [] if parameter.role is Role.ATTRIBUTE else as_list(given)
            if values := [v for v in values if v and v not in made and v.constant is None]:
                named.setdefault(parameter.name, values)
    results = list(operator.instructions[-1].outputs)
    type, attrs = _type_and_attrs(operator, named, named["x"][0].spec.ndim if "x" in named else 0)
    if type == "scale":
        (named["x"],) = [named.pop(key) for key in list(named)]
    slots = _SLOTS.get(type, {})
    bias = named.pop("bias", None) if type.startswith(("conv2d", "matmul")) else None
    inputs = {slots.get(key, key.capitalize()): values for key, values in named.items()}
    spare = [Value(f"{value.name}.spare", value.spec) for value in results]
    outputs = {slots.get("", "Out"): spare if bias else results}
    if type in _SPARE_OUTPUTS:
        outputs[_SPARE_OUTPUTS[type]] = spare
    yield type, inputs, outputs, attrs
    if bias:
        axis = -1 if type == "matmul_v2" else 1
        yield "elementwise_add", {"X": spare, "Y": bias}, {"Out": results}, {"axis": axis}


def describe(block: Block) -> None:
    """Replace the block's operators with described ones, which compute the same."""
    operators: list[Operator] = []
    for operator in block.ops:
        if isinstance(operator, DescribedOperator):
            operators.append(operator)
            continue
        fields: dict[str, Any] = vars(operator)
        for type, inputs, outputs, attrs in _descriptions(operator):
            for value in (v for listed in (*inputs.values(), *outputs.values()) for v in listed):
                block.create_var(value.name, value.spec.shape, value.spec.dtype)
            own = {"type": type, "inputs": inputs, "outputs": outputs, "attrs": attrs}
            arguments: dict[str, Any] = {**fields, **own}
            operators.append(DescribedOperator(**arguments, idx=len(operators)))
            fields = {"phase": operator.phase, "instructions": []}
    block.ops = operators
