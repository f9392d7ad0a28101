"""Writes and runs small saved models."""

from pathlib import Path

import numpy as np
from program_checks import building

from sampan import inference, io, static
from sampan.core import to_tensor
from sampan.io import program_desc as desc

SAVED = Path(__file__).with_name("saved")
V1, V2, V3 = 1008005, 2006002, 3003001


def predictor_of(path):
    return inference.create_predictor(inference.Config(path))


def predict(path, *arrays):
    return [y.numpy() for y in predictor_of(path).run(list(map(to_tensor, arrays)))]


def save(prefix, function, *arrays, batch=True):
    """Export a function of tensors like ``arrays``, whose first size is unknown if ``batch``."""
    with building():
        shapes = [[None] * batch + [*x.shape[batch:]] if x.ndim else [] for x in arrays]
        feeds = [static.data(f"x{at}", shapes[at], x.dtype) for at, x in enumerate(arrays)]
        inference.save_inference_model(prefix, feeds, function(*feeds))


def one_op(folder, type, inputs, attrs, version=V2, outputs=("Out",), fetched="y", **settings):
    """Return the first result of a ProgramDesc that holds one op, whose slots name its inputs."""
    ends = [desc.Var(name, "float32", (-1,)) for name in (fetched, *outputs[1:])]
    block = desc.Block([*(desc.Var(n, x.dtype.name, x.shape) for n, x in inputs.items()), *ends])
    for at, name in enumerate(inputs):
        block.ops.append(desc.Op("feed", {"X": ["feed"]}, {"Out": [name]}, {"col": at}))
    slots = {}
    for name in inputs:
        slots.setdefault(name.partition(".")[0], []).append(name)
    results = {slot: [var.name] for slot, var in zip(outputs, ends, strict=True)}
    block.ops.append(desc.Op(type, slots, results, attrs))
    block.ops.append(desc.Op("fetch", {"X": [fetched]}, {"Out": ["fetch"]}, {"col": 0}))
    program = desc.Program([block], version, **settings)
    (folder / "m.pdmodel").write_bytes(io.serialize_program(program))
    return predict(folder / "m.pdmodel", *inputs.values())[0]


def op_types(path):
    return {op.type for block in io.read_program(path).blocks for op in block.ops}


def assert_same(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def assert_gives_what_it_gave(program):
    """Compare a model with the inputs and outputs that `record_stored_ops` saved beside it."""
    saved, predictor = np.load(program.with_suffix(".npz")), predictor_of(program)
    results = predictor.run([to_tensor(saved[x]) for x in predictor.get_input_names()])
    assert len(results) == sum(name.startswith("y") for name in saved)
    for at, result in enumerate(results):
        actual, expected = result.numpy(), saved[f"y{at}"]
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), at
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, err_msg=f"output {at}")


def inputs_of(name):
    """Return the arrays that a model in ``saved`` gave its ``.expected`` file for."""
    rng = np.random.default_rng(1)
    shapes = {
        "cnn": [(2, 3, 12, 12), (1, 3, 9, 16)],
        "control_flow": [(2, 3, 4), (3, 6, 4), (1, 2, 4)],
    }
    return [rng.standard_normal(shape).astype("float32") for shape in shapes[name]]
