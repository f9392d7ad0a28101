"""PIR JSON, the program format of Paddle 3 (``.json``), as data."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from sampan.io.errors import MAX_NESTING, MAX_RANK, Malformed, reporting_damage

__all__ = [
    "PARAMETER",
    "ArrayType",
    "Block",
    "Op",
    "OtherType",
    "Program",
    "TensorType",
    "Type",
    "Value",
    "VectorType",
    "parameter",
    "parse",
    "serialize",
]

_T = TypeVar("_T")

PARAMETER = "p"
_PARAMETER_FLAGS = {
    "A": ("is_distributed", "is_parameter", "need_clip"),
    "OA": ("persistable", "stop_gradient", "trainable"),
}
_DTYPES = {
    "0.t_bool": "bool",
    "0.t_ui8": "uint8",
    "0.t_bf16": "bfloat16",
    "0.t_f8e4m3fn": "float8_e4m3fn",
    "0.t_f8e5m2": "float8_e5m2",
    **{f"0.t_i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"0.t_f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"0.t_c{bits}": f"complex{bits}" for bits in (64, 128)},
}
_DTYPE_TAGS = {name: tag for tag, name in _DTYPES.items()}
_ATTRIBUTES: dict[str, type] = {
    **dict.fromkeys(["0.a_i32", "0.a_i64", "0.a_index"], int),
    **dict.fromkeys(["0.a_f32", "0.a_f64"], float),
    **dict.fromkeys(["0.a_c64", "0.a_c128"], complex),
    **dict.fromkeys(["0.a_str", "1.a_dtype", "1.a_layout"], str),
    **dict.fromkeys(["1.a_intarray", "1.a_place"], list),
    "0.a_bool": bool,
}
_ATTRIBUTE_TAGS = {tag[4:]: tag for tag in _ATTRIBUTES}
_NOT_FINITE = {"INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
# A block inside an op is six brackets deeper, and types and attributes add a few.
_MAX_BRACKETS = 6 * MAX_NESTING + 32


@dataclass(frozen=True)
class TensorType:
    """A dense tensor, in whose shape -1 is unknown."""

    dtype: str
    shape: tuple[int, ...]
    layout: str = "NCHW"


@dataclass(frozen=True)
class ArrayType:
    """A tensor array, with the dtype and shape of its items."""

    dtype: str
    shape: tuple[int, ...]
    layout: str = "NCHW"


@dataclass(frozen=True)
class VectorType:
    """Several values packed into one."""

    items: tuple[Type, ...]


@dataclass(frozen=True)
class OtherType:
    """Any other type, as its JSON text."""

    text: str


# None is the type of a result that is not produced.
Type: TypeAlias = "TensorType | ArrayType | VectorType | OtherType | None"


@dataclass
class Value:
    """A result (``id`` from 1 up) or a block's argument (from -1 down)."""

    id: int
    type: Type


@dataclass
class Op:
    """An op, whose name has its dialect in front: "1.relu". An input is an id, or 0 if omitted.

    Attributes are plain values. ``attr_types`` says how each is stored: "bool", "i32", "i64",
    "f32", "f64", "c128", "str", "dtype", "intarray" or "place"; "[i32]" and so on for a list; or
    "json" for anything else, kept as it was. Left out, it is bool, i32, f32, str or a list of them.
    ``result_attrs`` has a flag per output, as for "stop_gradient". A region is one block.
    """

    name: str
    inputs: list[int] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    attr_types: dict[str, str] = field(default_factory=dict)
    result_attrs: dict[str, Any] = field(default_factory=dict)
    regions: list[Block] = field(default_factory=list)


@dataclass
class Block:
    """Ops that run in order, and the arguments that they may use."""

    ops: list[Op] = field(default_factory=list)
    args: list[Value] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Yield every op, each followed by those inside it."""
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()


@dataclass
class Program:
    """One block. ``version`` is the format's: Paddle 3.3 writes 4."""

    block: Block
    version: int = 4
    trainable: bool = True

    def stored_names(self) -> list[str]:
        """Return the parameters that come with the program, in the order of a combined file."""
        found = (op.attrs for op in self.block.walk() if op.name == PARAMETER)
        return sorted({attrs["name"] for attrs in found if attrs["persistable"]})


def parameter(
    name: str,
    value: Value,
    *,
    persistable: bool = True,
    stop_gradient: bool = False,
    trainable: bool = True,
    is_distributed: bool = False,
    is_parameter: bool = True,
    need_clip: bool = True,
) -> Op:
    """Return the op that yields a stored variable. Its attributes are the name and these flags."""
    flags = (is_distributed, is_parameter, need_clip, persistable, stop_gradient, trainable)
    attrs = dict(zip(itertools.chain(*_PARAMETER_FLAGS.values()), flags, strict=True))
    return Op(PARAMETER, outputs=[value], attrs={"name": name, **attrs})


def parse(data: bytes, source: object = "The program") -> Program:
    """Return the program in ``data``, with all its inputs defined. Errors name ``source``."""
    with reporting_damage(
        source, ArithmeticError, AttributeError, LookupError, TypeError, ValueError
    ):
        if not data.strip():
            raise Malformed("it is empty")
        text = data.decode("utf-8-sig")
        _check_brackets(text)
        root = json.loads(text)
        header = root["base_code"]
        if header["magic"] != "pir":
            raise Malformed("it is not a valid PIR program")
        (region,) = root["program"]["regions"]
        block = _read_region(region, {0}, set(), 0)
        return Program(block, _of(int, header["version"]), bool(header.get("trainable")))


def serialize(program: Program) -> bytes:
    """Return the bytes of ``program``."""
    root = {
        "base_code": {"magic": "pir", "trainable": program.trainable, "version": program.version},
        "program": {"regions": [_region_json(program.block, itertools.count())]},
    }
    return json.dumps(root, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()


def _check_brackets(text: str) -> None:
    """Refuse deep nesting before the JSON parser, which recurses, meets it."""
    outside_strings = "".join(re.sub(r"\\.", "", text).split('"')[::2])
    steps = (1 if bracket in "[{" else -1 for bracket in re.sub(r"[^][{}]+", "", outside_strings))
    if max(itertools.accumulate(steps), default=0) > _MAX_BRACKETS:
        raise Malformed(f"it nests deeper than the limit of {MAX_NESTING} blocks")


def _of(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise Malformed(f"it has {value!r:.60} where a value of type {kind.__name__} belongs")
    return value


def _read_region(region: Any, visible: set[int], defined: set[int], depth: int) -> Block:
    if depth > MAX_NESTING:
        raise Malformed(f"its blocks nest deeper than the limit of {MAX_NESTING}")
    block, own = Block(), set[int]()

    def define(values: list[Value]) -> None:
        for value in values:
            if value.id in defined:
                raise Malformed(f"it defines the value {value.id} twice")
            if value.id:
                for ids in (visible, defined, own):
                    ids.add(value.id)

    (stored,) = region["blocks"] or [{"args": [], "ops": []}]
    block.args = [Value(_of(int, arg["#"]), _read_type(arg["TT"])) for arg in stored["args"]]
    define(block.args)
    for entry in _of(list, stored["ops"]):
        op = _read_parameter(entry) if entry["#"] == PARAMETER else _read_op(entry)
        if not visible.issuperset(op.inputs):
            raise Malformed(f"{op.name} uses the undefined value {min({*op.inputs} - visible)}")
        op.regions = [
            _read_region(inner, visible, defined, depth + 1) for inner in entry.get("regions", ())
        ]
        define(op.outputs)
        block.ops.append(op)
    visible -= own
    return block


def _read_result(entry: Any) -> Value:
    return Value(_of(int, entry["%"]), _read_type(entry["TT"]))


def _read_parameter(entry: Any) -> Op:
    flags = {
        name: bool(_of(int, flag))
        for key, names in _PARAMETER_FLAGS.items()
        for name, flag in zip(names, entry.get(key, ()), strict=False)
    }
    return parameter(_of(str, entry["A"][3]), _read_result(entry["O"]), **flags)


def _read_op(entry: Any) -> Op:
    op = Op(_of(str, entry["#"]), [_of(int, operand["%"]) for operand in entry["I"]])
    op.outputs = [_read_result(result) for result in entry["O"]]
    for named in entry["A"]:
        name = _of(str, named["N"])
        op.attrs[name], op.attr_types[name] = _read_attribute(named["AT"])
    for named in entry.get("OA", ()):
        op.result_attrs[_of(str, named["N"])] = _read_attribute(named["AT"])[0]
    return op


def _read_type(entry: Any) -> Type:
    tag = entry["#"]
    if tag == "NULL":
        return None
    if tag == "0.t_vec":
        return VectorType(tuple(map(_read_type, entry["D"])))
    if tag in ("0.t_dtensor", "1.t_dense_tensor_array") and entry["D"][0]["#"] in _DTYPES:
        element, dims, layout = entry["D"][:3]
        if len(dims) > MAX_RANK:
            raise Malformed(f"a tensor has more dimensions than the limit of {MAX_RANK}")
        kind = TensorType if tag == "0.t_dtensor" else ArrayType
        return kind(_DTYPES[element["#"]], tuple(_of(int, size) for size in dims), _of(str, layout))
    return OtherType(json.dumps(entry))


def _read_attribute(entry: Any) -> tuple[Any, str]:
    tag = entry["#"]
    if tag == "0.a_array":
        items = [_read_attribute(item) for item in _of(list, entry["D"])]
        kinds = {kind for _, kind in items}
        if len(kinds) <= 1:
            return [value for value, _ in items], f"[{''.join(kinds)}]"
    kind = _ATTRIBUTES.get(tag)
    if kind is None:
        return entry, "json"
    if kind is float:
        return float(_NOT_FINITE[entry["VD"]] if "VD" in entry else entry["D"]), tag[4:]
    if tag == "1.a_intarray":
        return [_of(int, item) for item in _of(list, entry["D"])], tag[4:]
    return complex(*entry["D"]) if kind is complex else _of(kind, entry["D"]), tag[4:]


def _region_json(block: Block, numbers: Iterator[int]) -> Any:
    number = next(numbers)
    args = [{"#": arg.id, "TT": _type_json(arg.type)} for arg in block.args]
    ops = [_op_json(op, numbers) for op in block.ops]
    return {"#": f"region_{number}", "blocks": [{"#": f"block_{number}", "args": args, "ops": ops}]}


def _op_json(op: Op, numbers: Iterator[int]) -> Any:
    results = [{"%": value.id, "TT": _type_json(value.type)} for value in op.outputs]
    if op.name == PARAMETER:
        own, of_result = ([int(op.attrs[n]) for n in names] for names in _PARAMETER_FLAGS.values())
        named = [*own, op.attrs["name"]]
        return {"#": PARAMETER, "A": named, "DA": [], "O": results[0], "OA": of_result, "QA": []}
    entry = {
        "#": op.name,
        "A": [
            {"AT": _attribute_json(value, op.attr_types.get(name)), "N": name}
            for name, value in op.attrs.items()
        ],
        "I": [{"%": operand} for operand in op.inputs],
        "O": results,
        "OA": [{"AT": _attribute_json(flags), "N": n} for n, flags in op.result_attrs.items()],
    }
    if op.regions:
        entry["regions"] = [_region_json(region, numbers) for region in op.regions]
    return entry


def _type_json(kind: Type) -> Any:
    if kind is None:
        return {"#": "NULL"}
    if isinstance(kind, OtherType):
        return json.loads(kind.text)
    if isinstance(kind, VectorType):
        return {"#": "0.t_vec", "D": [_type_json(item) for item in kind.items]}
    fields = [{"#": _DTYPE_TAGS[kind.dtype]}, [int(size) for size in kind.shape], kind.layout]
    if isinstance(kind, ArrayType):
        return {"#": "1.t_dense_tensor_array", "D": fields}
    return {"#": "0.t_dtensor", "D": [*fields, [], 0]}


def _attribute_json(value: Any, kind: str | None = None) -> Any:
    if kind == "json" or isinstance(value, dict):
        return value
    if kind.startswith("[") if kind else isinstance(value, (list, tuple)):
        return {"#": "0.a_array", "D": [_attribute_json(v, kind and kind[1:-1]) for v in value]}
    kind = kind or {bool: "bool", int: "i32", float: "f32", str: "str"}.get(type(value))
    if kind not in _ATTRIBUTE_TAGS:
        raise ValueError(f"The attribute {value!r} cannot be saved with the type {kind}.")
    tag = _ATTRIBUTE_TAGS[kind]
    value = _ATTRIBUTES[tag](value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"#": tag, "VD": "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"}
    if kind == "intarray":
        value = [int(item) for item in value]
    return {"#": tag, "D": [value.real, value.imag] if isinstance(value, complex) else value}
