"""A saved training program goes on training when it is loaded, whoever saved it.

``tests/parity/training_programs.py`` made the archives in ``trained``, under the releases that name
them.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from training_data import STEPS, batch

from sampan import nn, static
from sampan.core import ops, seed
from sampan.core.ops.fused import optimizer
from sampan.core.state import new_state
from sampan.inference import program_io
from sampan.io import program_desc
from sampan.static import checkpoint

pytestmark = pytest.mark.usefixtures("program")
ARCHIVES = sorted(Path(__file__).with_name("trained").glob("*.zip"))
EXPECTED = {
    (archive.stem, name): expected
    for archive in ARCHIVES
    for name, expected in json.loads(zipfile.Path(archive, "expected.txt").read_text()).items()
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    for archive in ARCHIVES:
        shutil.unpack_archive(archive, folder / archive.stem)
    return folder


def held(name):
    return np.array(static.global_scope().find_var(name).get_tensor())


def train(program, loss):
    executor = static.Executor()
    return [executor.run(program, batch(at + 1), [loss])[0].item() for at in range(STEPS)]


def loaded(file):
    program = program_io.parse_program(file.read_bytes())
    checkpoint.load(program, file)
    return program


@pytest.mark.parametrize(("release", "name"), EXPECTED)
def test_paddles_program_gives_paddles_losses(trained, release, name):
    expected = EXPECTED[release, name]
    program = loaded(trained / release / f"{name}.{'json' if release == '3.3.1' else 'pdmodel'}")
    static.Executor().run(program.clone(for_test=True), batch(9), [expected["loss"]])
    again = static.Program.parse_from_string(program.desc.serialize_to_string())
    assert train(again, expected["loss"]) == pytest.approx(expected["losses"], rel=2e-4)
    norms = {name: np.linalg.norm(held(name)) for name in expected["norms"]}
    assert norms == pytest.approx(expected["norms"], rel=2e-4, abs=1e-6)


@pytest.mark.parametrize("file", ["2.6.2/sgd.pdmodel", "3.3.1/sgd.json"])
def test_paddles_program_follows_a_scheduler(trained, file):
    program = loaded(trained / file)
    program.lr_scheduler = lambda: 0.0
    name = next(x.name for x in program.all_parameters() if x.ndim == 2)
    before = held(name)
    static.Executor().run(program, batch(0))
    np.testing.assert_array_equal(held(name), before)


def test_what_cannot_train_is_refused_by_name(trained):
    parsed = program_desc.parse((trained / "2.6.2/sgd.pdmodel").read_bytes())
    parsed.blocks[0].ops[-1].type = "dpsgd"
    next(op for op in parsed.blocks[0].ops if op.type.endswith("_grad")).type = "relu_grad_grad"
    with pytest.raises(NotImplementedError, match="dpsgd, relu_grad_grad"):
        program_io.parse_program(program_desc.serialize(parsed))


def test_our_program_trains_alike_when_it_is_loaded(program, suffix, tmp_path):
    x, y = static.data("x", [None, 2, 4, 4]), static.data("y", [None, 1], "int64")
    hidden = nn.Dropout(0.3)(nn.BatchNorm2D(2)(x)).flatten(1)
    scores = nn.Linear(32, 3)(hidden) + nn.Embedding(3, 3)(y).squeeze(1).tanh().detach()
    loss = nn.functional.cross_entropy(scores, y)
    pairs = [pair for pair in static.append_backward(loss) if pair[1] is not None]
    params, grads = map(list, zip(*pairs, strict=True))
    velocity = new_state("velocity", lambda: ops.zeros(params[0].shape))
    with program._optimized_guard():
        optimizer.momentum_update(params[:1], grads[:1], [velocity], 0.1, 0.01, 0.9, False)
        optimizer.sgd_update(params[1:], grads[1:], 0.1, 0.0)
    static.Executor().run(static.default_startup_program())
    program_io.save(program, tmp_path / "m")

    def outcome(program):
        seed(0)
        return train(program.clone(for_test=True), loss.name) + train(program, loss.name)

    losses = outcome(program)
    assert losses[:STEPS] != losses[STEPS:]
    with static.scope_guard(type(static.global_scope())()):
        assert outcome(loaded(tmp_path / f"m{suffix}")) == pytest.approx(losses, rel=1e-4)
