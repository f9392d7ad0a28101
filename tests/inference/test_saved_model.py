"""Finding and reading models. ``saved/`` has files of each release, which must always open."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from model_files import SAVED, V2, assert_same, inputs_of, predict, predictor_of

from sampan import io
from sampan.inference.saved_model import locate
from sampan.io import program_desc as desc


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.expected")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_models_of_earlier_releases_open(path):
    results = [y for x in inputs_of(path.stem) for y in predict(path.with_suffix(""), x)]
    assert_same(results, io.load(path, return_numpy=True))


@pytest.mark.parametrize(
    ("names", "program", "weights"),
    [
        ("m.json m.pdmodel m.pdiparams", "m.json", "m.pdiparams"),
        ("m.pdmodel m.pdiparams labels.json", "m.pdmodel", "m.pdiparams"),
        ("__model__ __params__", "__model__", "__params__"),
        ("__model__", "__model__", ""),
    ],
)
def test_a_folder_names_its_model(names, program, weights, tmp_path):
    for name in names.split():
        (tmp_path / name).touch()
    assert locate(tmp_path) == (tmp_path / program, tmp_path / weights)


def test_the_places_that_were_tried_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"m\.json, .*m\.pdmodel"):
        locate(tmp_path / "m")


def test_unknown_ops_are_all_listed(tmp_path):
    shutil.copytree(SAVED / "0.1-pdmodel", tmp_path, dirs_exist_ok=True)
    program = io.read_program(path := tmp_path / "cnn.pdmodel")
    for op in program.blocks[0].ops:
        op.type = {"softmax": "mystery", "hard_swish": "enigma"}.get(op.type, op.type)
    path.write_bytes(io.serialize_program(program))
    with pytest.raises(NotImplementedError, match=r"cnn\.pdmodel .*: enigma, mystery"):
        predictor_of(tmp_path / "cnn")


@pytest.mark.parametrize("name", ["0.1-json/control_flow.json", "0.1-pdmodel/control_flow.pdmodel"])
def test_a_program_with_a_changed_byte_loads_or_is_reported(name, tmp_path):
    shutil.copytree((SAVED / name).parent, tmp_path, dirs_exist_ok=True)
    data, rng, path = (
        (SAVED / name).read_bytes(),
        np.random.default_rng(0),
        tmp_path / Path(name).name,
    )
    for _ in range(100):
        changed = bytearray(data)
        changed[rng.integers(len(data))] = rng.choice(list(b"019-a\x00\x01\x7f"))
        path.write_bytes(changed)
        try:
            predictor_of(path)
        except (ValueError, NotImplementedError) as error:
            assert "control_flow" in str(error)  # noqa: PT017


def test_a_quantized_model_stores_other_types_than_it_declares(tmp_path):
    """Paddle 2.6's quantizers write int8 for a float weight, and its scales as a row."""
    shapes = {"w": (2, 2), "scale": (2,), "zero": (2,)}
    block = desc.Block([desc.Var(n, "float32", s, persistable=True) for n, s in shapes.items()])
    block.vars.append(desc.Var("y", "float32", (2, 2)))
    slots = {"X": ["w"], "Scale": ["scale"], "ZeroPoint": ["zero"]}
    block.ops.append(desc.Op("dequantize_linear", slots, {"Y": ["y"]}, {"quant_axis": 0}))
    block.ops.append(desc.Op("fetch", {"X": ["y"]}, {"Out": ["fetch"]}, {"col": 0}))
    (tmp_path / "m.pdmodel").write_bytes(io.serialize_program(desc.Program([block], V2)))
    scales = np.float32([[127, 254]])
    with open(tmp_path / "m.pdiparams", "wb") as file:
        io.write_combined(
            file, {"w": np.int8([[1, 2], [3, 4]]), "scale": scales, "zero": 0 * scales}
        )
    assert predict(tmp_path / "m")[0].tolist() == [[1, 2], [6, 8]]
