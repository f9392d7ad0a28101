"""ProgramDesc, the program format of Paddle 1.x and 2.x (``.pdmodel``, ``__model__``), as data."""

from __future__ import annotations

import enum
import functools
from dataclasses import dataclass, field
from typing import Any

from sampan.io.errors import MAX_NESTING, MAX_RANK, Malformed, reporting_damage
from sampan.io.program_desc_schema import DTYPE_CODES, DTYPES, new_message, parse_message

__all__ = [
    "DTYPES",
    "DTYPE_CODES",
    "AttrType",
    "Block",
    "Op",
    "Program",
    "Var",
    "VarKind",
    "parse",
    "serialize",
]

# Blocks that share sub-blocks can describe exponentially many; no real program comes near this.
_MAX_USES_PER_BLOCK = 16


class AttrType(enum.IntEnum):
    """How an attribute is stored. Paddle refuses an op whose attribute has the wrong type."""

    INT = 0
    FLOAT = 1
    STRING = 2
    INTS = 3
    FLOATS = 4
    STRINGS = 5
    BOOLEAN = 6
    BOOLEANS = 7
    BLOCK = 8
    LONG = 9
    BLOCKS = 10
    LONGS = 11
    FLOAT64S = 12
    VAR = 13
    VARS = 14
    FLOAT64 = 15
    SCALAR = 16
    SCALARS = 17


class VarKind(enum.IntEnum):
    """What a variable holds."""

    DENSE = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    RAW = 17
    TUPLE = 18
    STRING = 25
    STRINGS = 26
    VOCAB = 27
    FEED_LIST = 28
    PSTRING = 29
    SPARSE_COO = 30
    SPARSE_CSR = 31


_VAR_KINDS = {kind.value: kind for kind in VarKind}
_HOLDERS = {VarKind.DENSE: "dense", VarKind.TENSOR_ARRAY: "tensor_array"}
_BLOCK_TYPES = frozenset({AttrType.BLOCK, AttrType.BLOCKS})
_TEXT_FIELDS = frozenset({"string", "strings", "var", "vars"})
# How the attribute of this name starts.
_CALL_STACK = b"\n\x0cop_callstack"
# By code: the type, its field, and whether that is repeated.
_ATTR_FIELDS = {kind.value: (kind, kind.name.lower(), kind.name.endswith("S")) for kind in AttrType}


@dataclass
class Var:
    """A variable. Only tensors and tensor arrays have a dtype and a shape, where -1 is unknown."""

    name: str
    dtype: str | None = None
    shape: tuple[int, ...] = ()
    kind: VarKind = VarKind.DENSE
    lod_level: int = 0
    persistable: bool = False
    need_check_feed: bool = False
    # None where the file does not say, as in Paddle 1.8.
    is_parameter: bool | None = None
    stop_gradient: bool | None = None


@dataclass
class Op:
    """An op, with the names of its variables by slot.

    Attributes are plain values, and a block is its index. One that ``attr_types`` leaves out is
    written as the narrowest type that fits, so blocks, longs and doubles must be listed there.
    """

    type: str
    inputs: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    attr_types: dict[str, AttrType] = field(default_factory=dict)
    is_target: bool = False

    def sub_blocks(self) -> list[int]:
        """Return the indices of the blocks that the op's attributes name."""
        found: list[int] = []
        if _BLOCK_TYPES.isdisjoint(self.attr_types.values()):
            return found
        for name, kind in self.attr_types.items():
            if kind in _BLOCK_TYPES:
                found += self.attrs[name] if kind is AttrType.BLOCKS else [self.attrs[name]]
        return found


@dataclass
class Block:
    """Variables, and the ops that run in order. A block's index is its place in the program."""

    vars: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    parent: int = -1
    forward_block: int = -1


@dataclass
class Program:
    """Blocks, of which the first runs. ``version`` is the writer's: 2006002 for 2.6.2."""

    blocks: list[Block]
    version: int = 0
    op_versions: dict[str, int] = field(default_factory=dict)

    def stored_names(self) -> list[str]:
        """Return the variables that come with the program, in the order of a combined file."""
        found = (var for block in self.blocks for var in block.vars)
        return sorted({var.name for var in found if var.persistable and var.kind is VarKind.DENSE})


def parse(data: bytes, source: object = "The program", call_stacks: bool = True) -> Program:
    """Return the program in ``data``, as `sampan.io.parse_program` does."""
    with reporting_damage(source):
        if not data:
            raise Malformed("it is empty")
        message = parse_message("Program", data)
        blocks = [
            _read_block(block, index, call_stacks) for index, block in enumerate(message.blocks)
        ]
        _check_nesting(blocks)
        versions = {_text(pair.op): pair.version.version for pair in message.op_versions.pairs}
        return Program(blocks, message.version.version, versions)


def serialize(program: Program) -> bytes:
    """Return the bytes of ``program``."""
    message = new_message("Program", version={"version": program.version})
    for index, block in enumerate(program.blocks):
        added = message.blocks.add(index=index, parent=block.parent)
        if block.forward_block != -1:
            added.forward_block = block.forward_block
        for var in block.vars:
            _write_var(added.vars.add(), var)
        for op in block.ops:
            _write_op(added.ops.add(), op)
    for op_type, version in program.op_versions.items():
        message.op_versions.pairs.add(op=_bytes(op_type), version={"version": version})
    return bytes(message.SerializeToString())


# Each type's field, and the codes for one value and for a list.
_PROPERTY_TYPES = {float: ("float", 1, 6), int: ("int", 2, 7), str: ("string", 3, 8)}


def serialize_properties(values: dict[str, Any]) -> bytes:
    """Return the ``.meta`` file that goes with a program: numbers, strings and lists of them."""
    message = new_message("Properties")
    for name, value in values.items():
        is_list = isinstance(value, (list, tuple))
        items = list(value) if is_list else [value]
        kind = next((k for k in _PROPERTY_TYPES if all(isinstance(x, k) for x in items)), None)
        if kind is None:
            raise ValueError(
                f"The property {name} is {value!r:.80}, but must be an int, a float, a string or "
                "a list of one of those."
            )
        field_name, *codes = _PROPERTY_TYPES[kind]
        items = [_bytes(x) if kind is str else kind(x) for x in items]
        given = {f"{field_name}s": items} if is_list else {field_name: items[0]}
        message.entries.add(name=_bytes(name), type=codes[is_list], **given)
    data: bytes = message.SerializeToString()
    return data


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _read_block(message: Any, index: int, call_stacks: bool) -> Block:
    if message.index != index or (index and not -1 <= message.parent < index):
        raise Malformed(f"block {index} has index {message.index} and parent {message.parent}")
    text = functools.cache(_text)
    read_type, read_attr = functools.cache(_read_type), functools.cache(_read_attr)

    # A slice of a repeated field is a list, and much quicker to get than by iterating.
    def read_slots(slots: Any) -> dict[str, list[str]]:
        return {text(slot.name): [*map(text, slot.arguments[:])] for slot in slots[:]}

    def read_var(var: Any) -> Var:
        try:
            type_fields = read_type(var.type)
        except Malformed as error:
            raise Malformed(f"in the variable {text(var.name)}, {error}") from None
        return Var(
            text(var.name),
            *type_fields,
            var.persistable,
            var.need_check_feed,
            var.is_parameter if var.HasField("is_parameter") else None,
            var.stop_gradient if var.HasField("stop_gradient") else None,
        )

    def read_op(op: Any) -> Op:
        attrs, types = {}, {}
        for data in op.attrs[:]:
            if call_stacks or not data.startswith(_CALL_STACK):
                try:
                    name, kind, value = read_attr(data)
                except Malformed as error:
                    raise Malformed(f"in the op {text(op.type)}, {error}") from None
                types[name], attrs[name] = kind, value.copy() if type(value) is list else value
        slots = read_slots(op.inputs), read_slots(op.outputs)
        return Op(text(op.type), *slots, attrs, types, op.is_target)

    return Block(
        list(map(read_var, message.vars[:])),
        list(map(read_op, message.ops[:])),
        message.parent if index else -1,
        message.forward_block if message.HasField("forward_block") else -1,
    )


def _check_nesting(blocks: list[Block]) -> None:
    if not blocks:
        raise Malformed("it has no blocks")
    children = [[index for op in block.ops for index in op.sub_blocks()] for block in blocks]
    if not all(0 <= index < len(blocks) for indices in children for index in indices):
        raise Malformed("an op refers to a block that is missing, so it may be truncated")
    level, uses = [0], 0
    for _ in range(MAX_NESTING + 1):
        uses += sum(len(children[parent]) for parent in level)
        if uses > _MAX_USES_PER_BLOCK * len(blocks):
            raise Malformed("its blocks contain themselves, or are used too many times")
        level = [index for parent in level for index in children[parent]]
    if level:
        raise Malformed(f"its blocks nest deeper than the limit of {MAX_NESTING}")


def _read_type(data: bytes) -> tuple[str | None, tuple[int, ...], VarKind, int]:
    """Return a variable's dtype, shape, kind and LoD level."""
    message = parse_message("VarType", data)
    if (kind := _VAR_KINDS.get(message.kind)) is None:
        raise Malformed(f"the kind {message.kind} is unknown")
    holder, tensor = _tensor_fields(message, kind)
    if tensor is None or not tensor.HasField("dtype"):
        return None, (), kind, 0
    if len(shape := tuple(tensor.dims[:])) > MAX_RANK:
        raise Malformed(f"there are {len(shape)} dimensions, and the limit is {MAX_RANK}")
    return DTYPES.get(tensor.dtype), shape, kind, 0 if holder is None else holder.lod_level


def _tensor_fields(var_type: Any, kind: VarKind) -> tuple[Any, Any]:
    """Return the messages with a variable's LoD level and with its dtype, or None for either."""
    if kind in _HOLDERS:
        holder = getattr(var_type, _HOLDERS[kind])
        return holder, holder.tensor
    return None, var_type.selected_rows if kind is VarKind.SELECTED_ROWS else None


def _write_var(message: Any, var: Var) -> None:
    message.name, var_type = _bytes(var.name), new_message("VarType", kind=var.kind)
    message.persistable, message.need_check_feed = var.persistable, var.need_check_feed
    for flag in ("is_parameter", "stop_gradient"):
        if getattr(var, flag) is not None:
            setattr(message, flag, getattr(var, flag))
    holder, tensor = _tensor_fields(var_type, var.kind)
    if tensor is not None and var.dtype is not None:
        tensor.dtype = DTYPE_CODES[var.dtype]
        tensor.dims.extend(var.shape)
        if holder is not None:
            holder.lod_level = var.lod_level
    message.type = var_type.SerializeToString()


def _read_attr(data: bytes) -> tuple[str, AttrType, Any]:
    """Return an attribute's name, type and value."""
    message = parse_message("Attr", data)
    name = _text(message.name)
    if (found := _ATTR_FIELDS.get(message.type)) is None:
        raise Malformed(f"the attribute {name} has the unknown type {message.type}")
    kind, field_name, is_list = found
    value = getattr(message, field_name)
    read = _text if field_name in _TEXT_FIELDS else _SCALAR_READERS.get(field_name)
    if is_list:
        return name, kind, [*map(read, value[:])] if read else value[:]
    return name, kind, read(value) if read else value


def _read_scalar(value: Any) -> Any:
    scalars = {1: value.b, 2: value.i, 3: value.r, 4: complex(value.c.r, value.c.i)}
    if value.type not in scalars:
        raise Malformed(f"a scalar has the unknown type {value.type}")
    return scalars[value.type]


_SCALAR_READERS = {"scalar": _read_scalar, "scalars": _read_scalar}


def _write_op(message: Any, op: Op) -> None:
    message.type = _bytes(op.type)
    if op.is_target:
        message.is_target = True
    for slots, names_by_slot in ((message.inputs, op.inputs), (message.outputs, op.outputs)):
        for slot, names in names_by_slot.items():
            slots.add(name=_bytes(slot), arguments=[_bytes(name) for name in names])
    for name, value in op.attrs.items():
        try:
            kind = op.attr_types[name] if name in op.attr_types else _narrowest_type(value)
            convert = _STORED_AS[kind.name.removesuffix("S")]
            stored = [convert(item) for item in value] if kind.name[-1] == "S" else convert(value)
            attr = new_message("Attr", name=_bytes(name), type=kind, **{kind.name.lower(): stored})
            message.attrs.append(attr.SerializeToString())
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"{op.type}: {name}={value!r} cannot be saved: {error}") from None


def _narrowest_type(value: Any) -> AttrType:
    is_list = isinstance(value, (list, tuple))
    items = value if is_list else [value]
    if any(isinstance(item, str) for item in items):
        name = "STRING"
    elif any(isinstance(item, complex) for item in items):
        name = "SCALAR"
    elif items and all(isinstance(item, bool) for item in items):
        name = "BOOLEAN"
    elif all(hasattr(item, "__index__") for item in items):
        name = "INT" if all(-(2**31) <= item < 2**31 for item in items) else "LONG"
    else:
        name = "FLOAT"
    return AttrType[name + "S" * is_list]


def _scalar(value: complex) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"type": 1, "b": value}
    if isinstance(value, int):
        return {"type": 2, "i": value}
    if isinstance(value, complex):
        return {"type": 4, "c": {"r": value.real, "i": value.imag}}
    return {"type": 3, "r": value}


_STORED_AS: dict[str, Any] = {
    **dict.fromkeys(["INT", "LONG", "BLOCK"], int),
    **dict.fromkeys(["FLOAT", "FLOAT64"], float),
    **dict.fromkeys(["STRING", "VAR"], _bytes),
    "BOOLEAN": bool,
    "SCALAR": _scalar,
}
