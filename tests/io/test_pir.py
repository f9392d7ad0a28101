import math

import pytest

from sampan import io
from sampan.io import pir

MATRIX = pir.TensorType("float32", (-1, 2))
ATTRIBUTES = {"axes": [1, 2], "limit": -math.inf, "name": "a", "shape": [3], "phase": 1j}
TYPES = {"axes": "[i64]", "limit": "f32", "name": "str", "shape": "intarray", "phase": "c128"}


def program(operand=1):
    items = pir.VectorType((MATRIX, pir.ArrayType("int64", (1,)), None))
    body = pir.Block([pir.Op("2.yield", [-1])], [pir.Value(-1, MATRIX)])
    flags = {"stop_gradient": [False]}
    loop = pir.Op("1.while", [operand], [pir.Value(2, items)], ATTRIBUTES, TYPES, flags, [body])
    return pir.Program(pir.Block([pir.parameter("w", pir.Value(1, MATRIX)), loop]))


def test_a_program_comes_back():
    loaded = io.parse_program(io.serialize_program(program()))
    assert (loaded, loaded.stored_names()) == (program(), ["w"])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b" ", "empty"),
        (pir.serialize(program())[:99], "cannot be parsed"),
        (pir.serialize(program(7)), "undefined value 7"),
        (b'{"a":' + b"[" * 9999, "nests deeper"),
    ],
    ids=range(4),
)
def test_damage_is_named(data, reason):
    with pytest.raises(io.DamagedFileError, match=reason):
        pir.parse(data)


@pytest.mark.parametrize(("data", "is_other"), [(b'{"lr": 1}', True), (b'{"base_c', False)])
def test_other_json_is_told_from_a_damaged_program(tmp_path, data, is_other):
    (path := tmp_path / "a.json").write_bytes(data)
    assert io.is_other_json(path) == is_other
