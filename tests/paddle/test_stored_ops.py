"""Files that hold Sampan's own ops open in every later release. `record_stored_ops` makes them."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import paddle
from sampan import io
from sampan.core.dispatch.op import Op
from sampan.extension import op
from sampan.inference.convert.stored.ops import STORED_OPS

SAVED = Path(__file__).with_name("saved")
MODELS = sorted(path for path in SAVED.glob("*-stored/*.pdmodel") if path.stem != "custom")
FORMATS = [".json", ".pdmodel"]


def check(program):
    saved = np.load(program.with_suffix(".npz"))
    predictor = paddle.inference.create_predictor(paddle.inference.Config(str(program), ""))
    results = predictor.run([paddle.to_tensor(saved[x]) for x in predictor.get_input_names()])
    assert len(results) == sum(name.startswith("y") for name in saved)
    for at, result in enumerate(results):
        expected = saved[f"y{at}"]
        np.testing.assert_allclose(result.numpy(), expected, 1e-4, 1e-5, err_msg=at, strict=True)


def calls_in(program):
    return [each for each in program.blocks[0].ops if each.type == "sampan_op"]


def name_of(call):
    stored = json.loads(call.attrs["call"])
    return stored[0] if isinstance(stored, list) else stored["op"]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_gives_what_it_gave(model, suffix):
    check(model.with_suffix(suffix))


@pytest.mark.parametrize("name", ["fft.json", "linalg.pdmodel", "sequences.json", "others.pdmodel"])
def test_a_model_opens_in_a_new_process(name):
    code = "import sys, paddle; paddle.jit.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, SAVED / "0.1-stored" / name], check=True)


def test_every_row_has_a_saved_model():
    held = {name_of(call) for model in MODELS for call in calls_in(io.read_program(model))}
    assert held == STORED_OPS.keys()


@pytest.mark.parametrize("row", STORED_OPS.values(), ids=STORED_OPS)
def test_a_row_has_the_parameters_of_its_op(row):
    """If this fails, keep the row with an adapter for its function, and add a new row."""
    extra = {"name"} if isinstance(row.function, Op) else set()
    assert inspect.signature(row.function).parameters.keys() - extra == row.parameters.keys()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"axis": 7}, "axis is 7, but must be an axis"),
        ({"axis": 1.0}, "axis is 1.0"),
        ({"norm": "none"}, "norm is 'none', but must be one of"),
        ({"inverse": "no"}, "inverse is 'no'"),
        ({"x": 3}, "x is 3, but must be a tensor"),
        ({"size": 3}, "fourier takes"),
    ],
)
def test_arguments_are_checked(arguments, complaint, tmp_path):
    program = io.read_program(SAVED / "0.1-stored/fft.pdmodel")
    good = {"x": {"operand": True}, "axis": 0, "inverse": False, "norm": "ortho"}
    calls_in(program)[0].attrs["call"] = json.dumps(
        {"op": "fourier", "arguments": good | arguments}
    )
    (tmp_path / "m.pdmodel").write_bytes(io.serialize_program(program))
    with pytest.raises(ValueError, match=complaint):
        paddle.jit.load(str(tmp_path / "m"))


def test_an_op_outside_the_table_is_refused(tmp_path):
    program = io.read_program(SAVED / "0.1-stored/fft.pdmodel")
    calls_in(program)[0].attrs["call"] = json.dumps(["softmax", {"operand": True}, 99])
    (tmp_path / "m.pdmodel").write_bytes(io.serialize_program(program))
    with pytest.raises(ValueError, match="no op named 'softmax'"):
        paddle.jit.load(str(tmp_path / "m"))


@op(infer=lambda x, factor, power: x)
def scaled_power(xp, x, factor: float, power: int):
    return factor * x**power


@op(infer=lambda x: x, constants=["x"])
def gelu(xp, x):
    return x + 1


@op(infer=lambda x: x, constants=["x"])
def det(xp, x):
    return x * 2


@pytest.mark.parametrize("suffix", FORMATS)
def test_custom_ops_that_the_first_release_saved(operators, suffix):
    check(SAVED / f"0.1-stored/custom{suffix}")


def test_a_custom_op_may_have_the_name_of_a_built_in_one(tmp_path):
    def function(x):
        return det(gelu(x @ x)) + paddle.nn.functional.gelu(x * 0)

    x = paddle.eye(2)
    with pytest.warns(UserWarning, match="only Sampan"):
        paddle.jit.save(paddle.jit.to_static(function), str(tmp_path / "m"), [x])
    for form in (function, paddle.jit.to_static(function), paddle.jit.load(str(tmp_path / "m"))):
        assert form(x).tolist() == [[4, 2], [2, 4]]
