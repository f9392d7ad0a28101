import pytest

from sampan import static


def test_an_operator_shows_its_variables_and_attributes(program):
    with static.name_scope("head"):
        y = static.data("x", [2, 3]).sum(1, keepdim=True)
    assert (y.op.input_arg_names, y.op.output_arg_names) == (["x"], [y.name])
    assert y.op.all_attrs() == {"op_namescope": "/head/", "axes": (1,), "keepdim": True}
    assert y.op.attr("keepdim")
    with pytest.raises(ValueError, match="sum has no attribute 'size'"):
        y.op.attr("size")
