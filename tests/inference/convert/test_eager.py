import numpy as np
import pytest
from numpy.testing import assert_allclose

from sampan import static
from sampan.core import Tensor, ops, to_tensor
from sampan.inference.convert import eager
from sampan.inference.convert.releases import PADDLE_1_8

X = np.arange(6, dtype="float32").reshape(2, 3)


def by_slots(type, inputs, release=eager.LATEST, **attrs):
    return eager.call_by_slots(eager.LEGACY_OPS[type], inputs, attrs, release)["Out"]


def test_a_tensor_in_a_slot_overrides_an_attribute():
    inputs = {"X": to_tensor(X), "Shape": to_tensor([3, 2])}
    assert by_slots("reshape2", inputs, shape=(6,)).shape == [3, 2]


def test_the_release_decides_whether_a_result_is_0_d():
    inputs = {"X": to_tensor(X)}
    assert [by_slots("mean", inputs, at).shape for at in (PADDLE_1_8, eager.LATEST)] == [[1], []]


def test_an_appended_op_fills_its_outputs():
    blank, held = Tensor(), ops.zeros([1, 3])
    eager.append_op("split", {"X": to_tensor(X)}, {"Out": [blank, held]}, {"num": 2})
    assert_allclose(np.concatenate([blank.numpy(), held.numpy()]), X)


def test_a_program_takes_an_op_by_name(program):
    block, x = program.global_block(), static.data("x", [2, 3])
    out = block.create_var(name="out", shape=[2, 3], dtype="int64")
    block.append_op("cast", {"X": x}, {"Out": out}, {"out_dtype": 3})
    assert static.Executor().run(program, {"x": X / 2}, ["out"])[0].tolist() == (X // 2).tolist()


@pytest.mark.parametrize(
    ("type", "inputs", "outputs", "attrs", "complaint"),
    [
        ("mystery", "X", "Out", {}, "has not been registered"),
        ("relu", "", "Out", {}, "input X is missing"),
        ("relu", "X", "Y", {}, r"its outputs are \['Out'\]"),
        ("relu", "X", "Out", {"fuse_relu": True}, "does not offer its fuse_relu"),
        ("split", "X", "Out", {"num": 2}, "has 1 variables, but the op gives 2"),
    ],
)
def test_mistakes_are_named(type, inputs, outputs, attrs, complaint):
    with pytest.raises((ValueError, NotImplementedError), match=complaint):
        eager.append_op(type, dict.fromkeys(inputs, to_tensor(X)), {outputs: Tensor()}, attrs)
