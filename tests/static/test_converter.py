import types

import pytest

from sampan import static
from sampan.static import converter


def test_without_one_the_error_names_the_package(program, monkeypatch):
    monkeypatch.setattr(converter, "_load", None)
    for call in (
        program.serialize_to_string,
        lambda: static.Program.parse_from_string(b""),
        lambda: program.global_block().append_op("relu"),
    ):
        with pytest.raises(ImportError, match="Install sampan-inference"):
            call()


def test_append_op_hands_over_variables_in_place_of_names(program, monkeypatch):
    def append_op(into, type, inputs, outputs, attrs, release):
        assert (into, type) == (program, "scale")
        inputs["X"][0] * attrs["scale"]

    monkeypatch.setattr(converter, "_load", None)
    converter.register_converter(lambda: types.SimpleNamespace(append_op=append_op))
    static.data("x", [2])
    added = program.global_block().append_op("scale", {"X": "x"}, attrs={"scale": 3})
    assert added.input_arg_names == ["x"]
