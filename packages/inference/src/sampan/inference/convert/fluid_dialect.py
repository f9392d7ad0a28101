"""Rewrites an exported ProgramDesc in the ops that Paddle 1.8 and 2.6 both have.

Paddle 1.8 lacks the second versions of several ops, has no 0-D tensors, and cannot move booleans.
It also ignores attributes that it does not know, so only ops that are listed here pass.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from sampan import io
from sampan.io import program_desc as desc

_MOVES = """
    concat expand_v2 flatten_contiguous_range flip gather reshape2 shape slice split squeeze2
    strided_slice transpose2 unsqueeze2
""".split()  # noqa: SIM905
_COMPARISONS = """
    equal greater_equal greater_than less_equal less_than not_equal
""".split()  # noqa: SIM905
_UNCHANGED = """
    abs acos argsort asin assign assign_value atan batch_norm brelu cast ceil concat conv2d
    conv3d cos crf_decoding cumsum depthwise_conv2d dropout elementwise_add elementwise_div
    elementwise_floordiv elementwise_max elementwise_min elementwise_mul elementwise_pow
    elementwise_sub erf exp feed fetch floor gather_tree gelu gru hard_swish layer_norm
    lod_reset log log1p logical_not lookup_table_v2 lstm lstmp max_pool2d_with_index range
    reciprocal relu rsqrt scale scatter scatter_nd_add sequence_pool shape sigmoid sin softmax
    split sqrt square strided_slice tanh transpose2 where where_index
""".split()  # noqa: SIM905


class _NoOldFormError(Exception):
    """An op has no form that means the same in both releases."""


def _require(holds: object) -> None:
    if not holds:
        raise _NoOldFormError


class _Rewriter:
    def __init__(self, block: desc.Block) -> None:
        self.vars = {var.name: var for var in block.vars}
        self.ops: list[desc.Op] = []

    def new(self, dtype: str | None, shape: Sequence[int]) -> str:
        name = f"fluid.sampan_{len(self.vars)}"
        self.vars[name] = desc.Var(name, dtype, tuple(shape))
        return name

    def like(self, x: str, dtype: str | None = None) -> str:
        return self.new(dtype or self.vars[x].dtype, self.vars[x].shape)

    def add(self, type: str, out: str, inputs: dict[str, str | list[str]], **attrs: Any) -> str:
        """Add an op that has one result, and return that."""
        slots = {slot: x if isinstance(x, list) else [x] for slot, x in inputs.items()}
        spare = {"XShape": [self.like(out)]} if type in ("reshape2", "transpose2") else {}
        self.ops.append(desc.Op(type, slots, {"Out": [out], **spare}, attrs))
        return out

    def binary(self, type: str, x: str, y: str, out: str) -> str:
        return self.add(type, out, {"X": x, "Y": y}, axis=-1)

    def cast(self, x: str, dtype: str | None, out: str | None = None) -> str:
        codes = (desc.DTYPE_CODES[str(each)] for each in (self.vars[x].dtype, dtype))
        attrs = dict(zip(("in_dtype", "out_dtype"), codes, strict=True))
        return self.add("cast", out or self.like(x, dtype), {"X": x}, **attrs)

    def full(self, shape: Sequence[int] | str, value: int, out: str) -> str:
        inputs: Any = {"ShapeTensor": shape} if isinstance(shape, str) else {}
        attrs = {"dtype": desc.DTYPE_CODES[str(self.vars[out].dtype)], "value": float(value)}
        self.add("fill_constant", out, inputs, shape=[] if inputs else list(shape), **attrs)
        self.ops[-1].attr_types["shape"] = desc.AttrType.LONGS
        return out

    def number(self, value: int, dtype: str | None) -> str:
        return self.full([1], value, self.new(dtype, [1]))

    def rewrite(self, op: desc.Op) -> None:
        """Add what stands for ``op``. A 0-D tensor has the shape [1] from here on."""
        # A list of doubles is a type that Paddle 1.8 cannot parse.
        _require(not op.attrs.get("fp64_values"))
        op = dataclasses.replace(
            op,
            inputs=dict(op.inputs),
            outputs=dict(op.outputs),
            attrs={name: x for name, x in op.attrs.items() if name != "fp64_values"},
            attr_types={name: x for name, x in op.attr_types.items() if name != "fp64_values"},
        )
        slot, outs = "Input" if "Input" in op.inputs else "X", op.outputs.get("Out", [])
        if op.type in _MOVES and self.vars[op.inputs[slot][0]].dtype == "bool":
            op.inputs[slot] = [self.cast(x, "int32") for x in op.inputs[slot]]
            op.outputs["Out"] = [self.like(out, "int32") for out in outs]
            self.rewrite(op)
            for made, out in zip(op.outputs["Out"], outs, strict=True):
                self.cast(made, self.vars[out].dtype, out)
        elif op.type in _UNCHANGED:
            self.ops.append(op)
        else:
            _require(op.type in _RULES)
            _RULES[op.type](self, op, op.inputs.get(slot, [""])[0], (outs or [""])[0])


_Rule = Callable[[_Rewriter, desc.Op, str, str], Any]
_RULES: dict[str, _Rule] = {}


def _rule(*types: str) -> Callable[[_Rule], _Rule]:
    """Register a function of the rewriter, an op, its first input and its result."""

    def register(rule: _Rule) -> _Rule:
        _RULES.update(dict.fromkeys(types, rule))
        return rule

    return register


@_rule("grid_sampler")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    settings = [op.attrs[name] for name in ("mode", "padding_mode", "align_corners")]
    _require(settings == ["bilinear", "zeros", True] and len(own.vars[x].shape) == 4)
    own.ops.append(op)


@_rule("pad3d")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    amounts = op.attrs["paddings"]
    amounts = [0, 0, 0, 0, *amounts[4:], *amounts[2:4], *amounts[:2]]
    own.add("pad", out, {"X": x}, paddings=amounts, pad_value=op.attrs["value"])


@_rule("fill_constant")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    op.attrs["shape"] = op.attrs["shape"] or ([] if op.inputs else [1])
    if not math.isfinite(op.attrs["value"]):
        op.attrs["str_value"] = ""  # Paddle 1.8 reads "inf" as 0.
    own.ops.append(op)


@_rule("reshape2", "squeeze2", "unsqueeze2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    rank = len(own.vars[out].shape)
    if rank and (own.vars[x].shape or op.type == "reshape2"):
        own.ops.append(op)
    else:
        own.add("reshape2", out, {"X": x}, shape=[1] * max(rank, 1))


@_rule("flatten_contiguous_range")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    rank, sizes = len(own.vars[x].shape), own.vars[out].shape
    start, stop = op.attrs["start_axis"] % rank, op.attrs["stop_axis"] % rank + 1
    if -1 not in sizes[start + 1 :]:
        own.add("reshape2", out, {"X": x}, shape=[0] * start + [-1, *sizes[start + 1 :]])
        return
    shape = own.add("shape", own.new("int32", [rank]), {"Input": x})
    head, tail = (
        [
            own.add(
                "slice", own.new("int32", [b - a]), {"Input": shape}, axes=[0], starts=[a], ends=[b]
            )
        ]
        if a < b
        else []
        for a, b in ((0, start), (stop, rank))
    )
    parts = [*head, own.number(-1, "int32"), *tail]
    joined = own.add("concat", own.new("int32", [len(sizes)]), {"X": parts}, axis=0)
    own.add("reshape2", out, {"X": x, "Shape": joined}, shape=[-1] * len(sizes))


@_rule("slice")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    if own.vars[out].shape:
        own.ops.append(op)
        return
    op.attrs["decrease_axis"], op.outputs["Out"] = (
        [],
        [own.new(own.vars[out].dtype, own.vars[x].shape)],
    )
    own.ops.append(op)
    own.add("reshape2", out, {"X": op.outputs["Out"]}, shape=[1])


@_rule(*(f"reduce_{name}" for name in ("all", "any", "max", "mean", "min", "prod", "sum")))
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    # Paddle 1.8 gives garbage for a list of all the axes, and for some of more than four.
    op.attrs["reduce_all"] = len(op.attrs["dim"]) == len(own.vars[x].shape)
    _require(op.attrs["reduce_all"] or len(own.vars[x].shape) <= 4)
    _with_one_axis(own, op, out)


@_rule("arg_max", "arg_min")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    # Paddle 1.8 drops the axis whatever ``keepdims`` says.
    axis, shape = op.attrs["axis"], own.vars[x].shape
    _require(len(shape) > 1)
    op.attrs["keepdims"] = False
    op.outputs["Out"] = [own.new("int64", shape[:axis] + shape[axis + 1 :])]
    own.ops.append(op)
    own.add("unsqueeze2", out, {"X": op.outputs["Out"]}, axes=[axis])
    own.ops[-1].outputs["XShape"] = [own.like(out)]


def _with_one_axis(own: _Rewriter, op: desc.Op, out: str) -> None:
    """Add an op whose result Paddle 2.6 would make 0-D."""
    own.ops.append(op)
    if not (var := own.vars[out]).shape:
        op.outputs["Out"] = [own.like(out)]
        number = own.cast(op.outputs["Out"][0], "int32" if var.dtype == "bool" else var.dtype)
        own.cast(own.add("reshape2", own.like(number), {"X": number}, shape=[1]), var.dtype, out)


@_rule("expand_v2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    shape: Any = [abs(size) for size in op.attrs["shape"]]
    if "Shape" in op.inputs:
        shape = own.add("abs", own.like(op.inputs["Shape"][0]), {"X": op.inputs["Shape"]})
    own.binary("elementwise_add", own.full(shape, 0, own.like(out)), x, out)


@_rule(*_COMPARISONS)
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    y = op.inputs["Y"][0]
    _require(own.vars[x].dtype != "bool")
    if own.vars[y].shape not in ((), (1,)) and (
        own.vars[x].shape != own.vars[y].shape or -1 in own.vars[y].shape
    ):
        # Paddle 1.8 broadcasts only a lone number here.
        zeros = [own.add("fill_zeros_like", own.like(each), {"X": each}) for each in (y, x)]
        x, y = (
            own.binary("elementwise_add", each, zero, own.like(out, own.vars[x].dtype))
            for each, zero in zip((x, y), zeros, strict=True)
        )
    own.binary(op.type, x, y, out)


@_rule("bitwise_and", "bitwise_or", "logical_and", "logical_or")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    _require(own.vars[x].dtype == "bool")
    a, b = (own.cast(each, "int32") for each in (x, op.inputs["Y"][0]))
    type = "elementwise_min" if op.type.endswith("and") else "elementwise_max"
    own.cast(own.binary(type, a, b, own.like(out, "int32")), "bool", out)


@_rule("bitwise_not")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    _require(own.vars[x].dtype == "bool")
    own.add("logical_not", out, {"X": x})


@_rule("elementwise_mod")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    # In Paddle 1.8 the remainder of integers has the dividend's sign.
    y, is_float = op.inputs["Y"][0], str(own.vars[x].dtype).startswith("float")
    if not is_float:
        rest = own.binary(op.type, x, y, own.like(out))
        x = own.binary("elementwise_add", rest, y, own.like(out))
    own.binary(op.type, x, y, out)


@_rule("isfinite_v2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    _require(str(own.vars[x].dtype).startswith("float"))
    gap = own.binary("elementwise_sub", x, x, own.like(x))
    own.binary("less_equal", gap, own.number(0, own.vars[x].dtype), out)


@_rule("isnan_v2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    own.add("logical_not", out, {"X": own.binary("less_equal", x, x, own.like(out))})


@_rule("expm1")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    power = own.add("exp", own.like(out, "float64"), {"X": own.cast(x, "float64")})
    own.cast(own.add("scale", own.like(power), {"X": power}, bias=-1.0), own.vars[out].dtype, out)


@_rule("gather")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    order, index = list(range(len(own.vars[x].shape))), op.inputs["Index"]
    if not (axis := op.attrs["axis"]):
        own.add("gather", out, {"X": x, "Index": index})
        return
    order[0], order[axis] = axis, 0
    dtype, unknown = own.vars[x].dtype, [-1] * len(order)
    rows = own.add("transpose2", own.new(dtype, unknown), {"X": x}, axis=order)
    taken = own.add("gather", own.new(dtype, unknown), {"X": rows, "Index": index})
    own.add("transpose2", out, {"X": taken}, axis=order)


@_rule("flip")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    op.attrs["dims"] = op.attrs["axis"]
    own.ops.append(op)


@_rule("matmul_v2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    a, b = own.vars[x].shape, own.vars[op.inputs["Y"][0]].shape
    # The first version does not broadcast one batch against another.
    _require(min(len(a), len(b)) == 2 or (len(a) > 2 and a[:-2] == b[:-2]))
    flags = {"transpose_X": op.attrs["trans_x"], "transpose_Y": op.attrs["trans_y"]}
    own.add("matmul", out, dict(op.inputs), alpha=1.0, **flags)


@_rule("top_k_v2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    _require(op.attrs["largest"] and op.attrs["axis"] in (-1, len(own.vars[x].shape) - 1))
    own.ops.append(desc.Op("top_k", op.inputs, op.outputs, {"k": op.attrs["k"]}))


@_rule("nearest_interp_v2", "bilinear_interp_v2", "trilinear_interp_v2")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    # The two versions agree on a scale only if it is whole.
    (scale, *others) = set(op.attrs["scale"]) or [0.0]
    _require(not others and scale.is_integer())
    op.attrs["scale"], op.attr_types["scale"] = scale, desc.AttrType.FLOAT
    own.ops.append(dataclasses.replace(op, type=op.type.removesuffix("_v2")))


@_rule("conv2d_transpose", "leaky_relu", "pool2d", "sign")
def _(own: _Rewriter, op: desc.Op, x: str, out: str) -> None:
    attrs = op.attrs
    _require(not any(attrs.get("output_padding", ())) and attrs.get("alpha", 0) <= 1)
    _require(attrs.get("exclusive", True) or not attrs["ceil_mode"])
    _require(str(own.vars[x].dtype).startswith("float"))
    own.ops.append(op)


def for_paddle_1(data: bytes) -> bytes:
    """Return an equal program that Paddle 1.8 runs too, or failing that one that it refuses."""
    program = io.parse_program(data, "The export")
    assert isinstance(program, desc.Program)
    block, *inner = program.blocks
    own = _Rewriter(block)
    ends = (
        op.outputs["Out"] if op.type == "feed" else op.inputs["X"]
        for op in block.ops
        if op.type in ("feed", "fetch")
    )
    visible = [own.vars[name] for (name,) in ends] + [var for var in block.vars if var.persistable]
    try:
        _require(not inner and all(var.shape for var in visible if var.dtype))
        for op in block.ops:
            own.rewrite(op)
    except _NoOldFormError:
        # Paddle 1.8 would run some such programs wrongly, but cannot parse this type.
        last = block.ops[-1]
        last.attrs["needs_paddle_2"], last.attr_types["needs_paddle_2"] = (
            [1.0],
            desc.AttrType.FLOAT64S,
        )
        return io.serialize_program(program)
    shaped = [
        dataclasses.replace(var, shape=var.shape or (1,)) if var.dtype else var
        for var in own.vars.values()
    ]
    return io.serialize_program(desc.Program([desc.Block(shaped, own.ops)], program.version))
