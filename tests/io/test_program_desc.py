import pytest

from sampan import io
from sampan.io.program_desc import AttrType, Block, Op, Program, Var, VarKind

ATTRIBUTES = {
    "int": 1,
    "long": 2**40,
    "floats": [0.5],
    "flag": True,
    "names": ["a"],
    "scalar": 1j,
}


def program(sub_block=1):
    variables = [
        Var("w", "float32", (2, -1), persistable=True, is_parameter=True),
        Var("x", "int64", (-1, 1), lod_level=1),
        Var("scopes", kind=VarKind.STEP_SCOPES),
    ]
    attrs = {**ATTRIBUTES, "sub_block": sub_block}
    loop = Op("while", {"X": ["w", "x"]}, {"Out": ["x"]}, attrs, {"sub_block": AttrType.BLOCK})
    return Program([Block(variables, [loop]), Block(parent=0)], 2006002, {"while": 1})


def test_a_program_comes_back(tmp_path):
    (path := tmp_path / "a.pdmodel").write_bytes(io.serialize_program(program()))
    loaded = io.read_program(path)
    (loop,) = loaded.blocks[0].ops
    assert loaded.blocks[0].vars == program().blocks[0].vars
    assert (loop.attrs, loop.sub_blocks()) == ({**ATTRIBUTES, "sub_block": 1}, [1])
    assert loop.attr_types["long"] is AttrType.LONG
    assert (loaded.stored_names(), loaded.op_versions) == (["w"], {"while": 1})


def test_call_stacks_can_be_left_out():
    attrs = {"op_callstack": ["a.py, line 1"], "axis": 1}
    data = io.serialize_program(Program([Block(ops=[Op("softmax", attrs=attrs)])]))
    assert io.parse_program(data).blocks[0].ops[0].attrs == attrs
    assert io.parse_program(data, call_stacks=False).blocks[0].ops[0].attrs == {"axis": 1}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (io.serialize_program(program())[:30], "truncated"),
        (io.serialize_program(program(0)), "contain themselves"),
        (io.serialize_program(program(2)), "a block that is missing"),
        (
            io.serialize_program(Program([Block([Var("wide", "float32", (1,) * 99)])])),
            "in the variable wide, there are 99 dimensions",
        ),
        (
            io.serialize_program(Program([Block([], [Op("scale", attrs={"bias": 1})])])).replace(
                b"bias\x10\x00", b"bias\x10\x63"
            ),
            "in the op scale, the attribute bias has the unknown type 99",
        ),
    ],
)
def test_damage_is_named(data, reason):
    with pytest.raises(io.DamagedFileError, match=reason):
        io.parse_program(data)
