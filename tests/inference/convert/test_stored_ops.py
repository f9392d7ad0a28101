"""Files that hold Sampan's own ops open in every later release. `record_stored_ops` makes them."""

import inspect
import json
import subprocess
import sys

import pytest
from model_files import SAVED, assert_gives_what_it_gave, predictor_of

from sampan import io
from sampan.core.dispatch.op import Op
from sampan.inference.convert.stored.ops import STORED_OPS

MODELS = sorted(path for path in SAVED.glob("*-stored/*.pdmodel") if path.stem != "custom")


def calls_in(program):
    return [each for each in program.blocks[0].ops if each.type == "sampan_op"]


def name_of(call):
    stored = json.loads(call.attrs["call"])
    return stored[0] if isinstance(stored, list) else stored["op"]


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_gives_what_it_gave(model, suffix):
    assert_gives_what_it_gave(model.with_suffix(suffix))


@pytest.mark.parametrize("name", ["fft.json", "linalg.pdmodel", "sequences.json", "others.pdmodel"])
def test_a_model_opens_in_a_new_process(name):
    code = "import sys, sampan.inference as i; i.create_predictor(i.Config(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", code, SAVED / "0.1-stored" / name], check=True)


def test_every_row_has_a_saved_model():
    held = {name_of(call) for model in MODELS for call in calls_in(io.read_program(model))}
    assert held == STORED_OPS.keys()


def test_each_op_that_the_first_release_could_store_has_a_model_from_it():
    first = [io.read_program(model) for model in MODELS if model.parent.name.startswith("0.1")]
    assert len({name_of(call) for program in first for call in calls_in(program)}) >= 67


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
        predictor_of(tmp_path / "m")


def test_an_op_outside_the_table_is_refused(tmp_path):
    program = io.read_program(SAVED / "0.1-stored/fft.pdmodel")
    calls_in(program)[0].attrs["call"] = json.dumps(["softmax", {"operand": True}, 99])
    (tmp_path / "m.pdmodel").write_bytes(io.serialize_program(program))
    with pytest.raises(ValueError, match="no op named 'softmax'"):
        predictor_of(tmp_path / "m")
