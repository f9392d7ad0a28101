import json

import numpy as np
import pytest
from model_files import SAVED, assert_same, inputs_of, predict, save

from sampan import inference, io, nn, static
from sampan.core import Scope, ops

ONE = np.ones((1, 1), "float32")


def test_a_model_with_weights_is_saved_and_loaded(program, suffix, tmp_path):
    x, executor = static.data("x", [None, 1]), static.Executor()
    y = nn.Linear(1, 2)(x)
    executor.run(static.default_startup_program())
    inference.save_inference_model(tmp_path / "m", x, y)
    assert {path.suffix for path in tmp_path.iterdir()} == {suffix, ".pdiparams"}
    expected = executor.run(program, {"x": ONE}, [y])
    with static.scope_guard(Scope()):
        loaded, feeds, fetches = inference.load_inference_model(tmp_path / "m")
        assert_same(executor.run(loaded, dict.fromkeys(feeds, ONE), fetches), expected)


def test_mistakes_are_named(program, tmp_path):
    x, y = static.data("x", [1]), static.data("y", [1])
    with pytest.raises(ValueError, match=r"depend on \['y'\]"):
        inference.save_inference_model(tmp_path / "m", x, x + y)
    with pytest.raises(ValueError, match="feed_vars must be a Variable"):
        inference.save_inference_model(tmp_path / "m", "x", x)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cnn", "control_flow"])
@pytest.mark.parametrize(("source", "target"), [("json", "pdmodel"), ("pdmodel", "json")])
def test_a_model_is_converted(name, source, target, tmp_path):
    original = SAVED / f"0.1-{source}/{name}.{source}"
    inference.convert_model(original, converted := tmp_path / f"m.{target}")
    results = [y for x in inputs_of(name) for y in predict(converted, x)]
    assert_same(results, io.load(original.with_suffix(".expected"), return_numpy=True))


def test_a_json_file_that_is_no_program_stays(tmp_path):
    (labels := tmp_path / "net.json").write_text(json.dumps({"labels": ["cat"]}))
    with pytest.warns(UserWarning, match="net.json is no program"):
        save(tmp_path / "net", ops.neg, ONE)
    assert predict(tmp_path / "net", ONE)[0].item() == -1
    assert json.loads(labels.read_text()) == {"labels": ["cat"]}


@pytest.mark.parametrize("size", [0, 5, 100])
def test_a_damaged_program_is_replaced(tmp_path, size):
    save(tmp_path / "net", ops.exp, ONE)
    (program := tmp_path / "net.json").write_bytes(program.read_bytes()[:size])
    save(tmp_path / "net", ops.neg, ONE)
    assert predict(program, ONE)[0].item() == -1


def test_arithmetic_with_a_number_has_no_0d_operand(program, tmp_path):
    """Paddle 2.6's predictor cannot broadcast one."""
    x = static.data("x", [None, 3])
    inference.save_inference_model(tmp_path / "m", x, 1 - x * 2)
    (block,) = io.parse_program((tmp_path / "m.pdmodel").read_bytes(), "m").blocks
    shapes = {var.name: var.shape for var in block.vars}
    binary = [op for op in block.ops if op.type.startswith("elementwise_")]
    assert [len(shapes[op.inputs[slot][0]]) for op in binary for slot in "XY"] == [2, 1, 1, 2]
