"""Paddle 3 saves a cell's RNN, and a While block, with ops that edit tensors from outside it."""

import pytest

from sampan.core import to_tensor
from sampan.inference.convert.pir.reader import PirProgram
from sampan.inference.saved_model import SavedModel
from sampan.io import pir
from sampan.static.runtime.runner import Runner

COUNT, LIMIT, GOING = 1, 2, 3


def op(kind, inputs, id, result="float32", **attrs):
    return pir.Op(kind, inputs, [pir.Value(id, pir.TensorType(result, (1,)))], attrs)


def run(control, limit):
    """Return a count from 0 after ``control``, which may test whether it is below ``limit``."""
    ops = [
        op("1.full", [], COUNT, shape=[1], value=0.0, dtype="float32"),
        op("1.data", [], LIMIT, name="limit"),
        op("1.less_than", [COUNT, LIMIT], GOING, "bool"),
        control,
        op("1.fetch", [COUNT], 99, name="count", col=0),
    ]
    model = SavedModel(PirProgram(pir.Program(pir.Block(ops)), "test"), {})
    return Runner(model.graph(model.program.inputs, True))([to_tensor([limit])])[0].item()


def adding_two():
    return [op("1.increment_", [COUNT], 4), op("1.increment_", [4], 5)]


@pytest.mark.parametrize(("limit", "count"), [(5.0, 6), (0.0, 0)])
def test_a_loop_carries_what_it_edits(limit, count):
    test = [
        op("1.less_than", [COUNT, LIMIT], 6, "bool"),
        op("1.assign_out_", [6, GOING], 7, "bool"),
    ]
    body = pir.Block([*adding_two(), *test, pir.Op("2.yield", [GOING])])
    assert run(pir.Op("1.while", [GOING], regions=[body]), limit) == count


@pytest.mark.parametrize(("limit", "count"), [(5.0, 2), (0.0, 0)])
def test_a_branch_hands_on_what_it_edits(limit, count):
    regions = [pir.Block([*adding_two(), pir.Op("2.yield")]), pir.Block([pir.Op("2.yield")])]
    assert run(pir.Op("1.if", [GOING], regions=regions), limit) == count
