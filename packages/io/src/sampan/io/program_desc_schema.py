"""The protobuf messages of ProgramDesc, as a table from which their classes are built on first use.

Text is declared as bytes and enumerations as integers, which is the same on the wire, so that
neither a stray encoding nor an unknown code is dropped in silence. So are an op's attributes and a
variable's type, which repeat so often that parsing each distinct one once is several times as fast.
"""

from __future__ import annotations

import functools
from typing import Any

from sampan.io.errors import Malformed

# Each field is "number name type", with * if it is repeated and ! if it is required.
_MESSAGES = {
    "Program": "1 blocks Block*, 4 version Version, 5 op_versions OpVersions",
    "Version": "1 version int64",
    "OpVersions": "1 pairs OpVersion*",
    "OpVersion": "1 op bytes!, 2 version Version!",
    "Block": "1 index int32!, 2 parent int32!, 3 vars Var*, 4 ops Op*, 5 forward_block int32",
    "Var": "1 name bytes!, 2 type bytes!, 3 persistable bool, 4 need_check_feed bool, "
    "5 is_parameter bool, 6 stop_gradient bool",
    "VarType": "1 kind int32!, 2 selected_rows Tensor, 3 dense Lod, 4 tensor_array Lod",
    "Lod": "1 tensor Tensor!, 2 lod_level int32",
    "Tensor": "1 dtype int32!, 2 dims int64*",
    "Op": "1 inputs Slot*, 2 outputs Slot*, 3 type bytes!, 4 attrs bytes*, 5 is_target bool",
    "Slot": "1 name bytes!, 2 arguments bytes*",
    "Attr": "1 name bytes!, 2 type int32!, 3 int int32, 4 float float, 5 string bytes, "
    "6 ints int32*, 7 floats float*, 8 strings bytes*, 10 boolean bool, 11 booleans bool*, "
    "12 block int32, 13 long int64, 14 blocks int32*, 15 longs int64*, 16 float64s double*, "
    "17 var bytes, 18 vars bytes*, 19 float64 double, 20 scalar Scalar, 21 scalars Scalar*",
    "Scalar": "1 type int32!, 2 b bool, 3 i int64, 4 r double, 5 c Complex",
    "Complex": "1 r double!, 2 i double!",
    "Properties": "1 entries Property*",
    "Property": "1 name bytes, 2 type int32, 3 float float, 4 int int64, 5 string bytes, "
    "7 floats float*, 8 ints int64*, 9 strings bytes*",
}

# The element types by their code, which attributes such as ``dtype`` also use.
DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    19: "uint64",
    20: "uint8",
    21: "int8",
    22: "bfloat16",
    23: "complex64",
    24: "complex128",
    32: "float8_e4m3fn",
    33: "float8_e5m2",
    36: "uint16",
    37: "uint32",
    38: "uint64",
}
DTYPE_CODES = {name: code for code, name in DTYPES.items()}


@functools.cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field = descriptor_pb2.FieldDescriptorProto
    labels = {"*": field.LABEL_REPEATED, "!": field.LABEL_REQUIRED}
    file = descriptor_pb2.FileDescriptorProto(name="sampan.proto", package="sampan")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in map(str.split, fields.split(", ")):
            label, kind = labels.get(kind[-1], field.LABEL_OPTIONAL), kind.rstrip("*!")
            added = message.field.add(name=field_name, number=int(number), label=label)
            if kind in _MESSAGES:
                added.type, added.type_name = field.TYPE_MESSAGE, f".sampan.{kind}"
            else:
                added.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"sampan.{name}"))
        for name in _MESSAGES
    }


def new_message(name: str, /, **fields: Any) -> Any:
    """Return a new message of the type ``name``."""
    return _classes()[name](**fields)


def parse_message(name: str, data: bytes) -> Any:
    """Return the message of the type ``name`` that ``data`` holds."""
    from google.protobuf.message import DecodeError

    message = new_message(name)
    try:
        message.ParseFromString(data)
    except DecodeError:
        raise Malformed(f"its {name.lower()} description is truncated or corrupt") from None
    if not message.IsInitialized():
        raise Malformed(f"it lacks the field {message.FindInitializationErrors()[0]}")
    return message
