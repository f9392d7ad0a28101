"""Users' ops are saved under names of their own."""

import pytest
from model_files import SAVED, assert_gives_what_it_gave

import paddle
from paddle.base.layer_helper import LayerHelper
from sampan.extension import op


@op(infer=lambda x, factor, power: x)
def scaled_power(xp, x, factor: float, power: int):
    return factor * x**power


@op(infer=lambda x: x, constants=["x"])
def gelu(xp, x):
    return x + 1


@op(infer=lambda x: x, constants=["x"])
def det(xp, x):
    return x * 2


@pytest.mark.parametrize("suffix", [".json", ".pdmodel"])
def test_custom_ops_that_the_first_release_saved(operators, suffix):
    assert_gives_what_it_gave(SAVED / f"0.1-stored/custom{suffix}")


def test_a_custom_op_may_have_the_name_of_a_built_in_one(tmp_path):
    def function(x):
        return det(gelu(x @ x)) + paddle.nn.functional.gelu(x * 0)

    x = paddle.eye(2)
    with pytest.warns(UserWarning, match="only Sampan"):
        paddle.jit.save(paddle.jit.to_static(function), str(tmp_path / "m"), [x])
    for form in (function, paddle.jit.to_static(function), paddle.jit.load(str(tmp_path / "m"))):
        assert form(x).tolist() == [[4, 2], [2, 4]]


def test_a_custom_op_is_appended_by_its_own_name():
    helper, x = LayerHelper("scaled_power"), paddle.to_tensor([2.0])
    out = helper.create_variable_for_type_inference(x.dtype)
    helper.append_op("scaled_power", {"X": x}, {"Out": out}, {"factor": 0.5, "power": 3})
    assert out.tolist() == [4]
