"""Random models with Python state, control flow and varying shapes give one result however run.

``SAMPAN_TEST_PROGRAMS=start:stop`` chooses other seeds.
"""

import copy
import importlib.util
import os
import random
import textwrap

import numpy as np
import pytest

from sampan import core, inference, jit
from sampan.static import InputSpec

SEEDS = range(*map(int, os.environ.get("SAMPAN_TEST_PROGRAMS", "0:12").split(":")))
SPEC = [InputSpec([None, None, 4], name="x")]
SHAPES = [(2, 3, 4), (1, 5, 4), (3, 1, 4), (2, 3, 4), (4, 2, 4), (1, 1, 4)]

MODEL = """
import math, random
import sampan.nn.functional as F
from sampan import core, nn
from sampan.core import ops

SETTINGS = {{"shift": 0.5}}

class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc, self.norm, self.drop = nn.Linear(4, 4), nn.LayerNorm(4), nn.Dropout(0.25)
        self.conv = nn.Conv1D(4, 4, 3, padding=1, data_format="NLC")
        self.batch_norm = nn.BatchNorm1D(4, epsilon=0.1, data_format="NLC")
        self.places, self.gru = nn.Embedding(8, 4), nn.GRU(4, 4)
        self.attention = nn.MultiHeadAttention(4, 2)
        self.scale, self.flag, self.steps, self.calls, self.log = 1.5, True, [1, 2], 0, []

    @property
    def rate(self):
        return self.scale / 4

    def forward(self, x):
        a, b = x * 1, self.fc(x)
{body}
        return (a + b).tanh(), {last}
"""
# Each has the shape of x, as {u} and {v} do.
TENSORS = [
    "self.fc({u})",
    "self.norm({u} + ops.arange(4.0))",
    "self.conv({u})",
    "self.batch_norm({u})",
    "self.attention({u}, {v}, {v})",
    "self.gru({u})[0]",
    "{u} + self.places(ops.arange({u}.shape[1]))",
    "({u} * {v}).tanh()",
    "{u} * {number}",
    "{u} / 2 + {number}",
    "F.softmax({u}, 1) - {v}.mean(0, keepdim=True)",
    "ops.where({u} > 0.1, {u}, {v} / 2)",
    "{u}.reshape([-1, 4]).cumsum(0).reshape({v}.shape) / 4",
    "{u}.reshape([{u}.shape[0], {u}.shape[1], 2, 2]).transpose([0, 1, 3, 2]).flatten(2)",
    "ops.concat([{u}[:, 1:], {v}[:, :1]], 1)",
    "ops.concat([{u}[:, {u}.shape[1] // 2 :], {v}[:, : {u}.shape[1] // 2]], 1)",
    "{u}[:, ::-1] + {v}[-1:]",
    "{u} + {v}[:, -1].unsqueeze(1).expand({u}.shape)",
    "ops.matmul(ops.tril(ops.ones([{u}.shape[1], {u}.shape[1]])), {u}) / 4",
    "F.pad({u}, [1, 0], data_format='NLC')[:, :-1]",
    "{u} + {v}[{v} > 0.1].sum() / {v}.numel()",
    "ops.stack([{u}, {v}]).mean(0) + ops.zeros({u}.shape)",
    "({u} if {test} else {v} / 2)",
]
NUMBERS = [
    *("self.scale", "self.rate", "SETTINGS['shift']", "sum(self.steps) / 4"),
    *("len(x) / 4", "1 / math.sqrt(x.shape[1])", "min(x.shape[0], 2) / 2", "x.shape[1] % 2"),
]
TESTS = [
    *("self.flag", "self.scale > 1", "x.shape[0] > 1", "x.shape[0] == x.shape[1]"),
    *(
        "{u}.mean() > 0.0123",
        "{u}.max() > 0.789 and not self.flag",
        "len(x) > 2 or {u}.sum() < 0.1",
    ),
]
LOOPS = ["self.steps", "range(2)", "range(x.shape[1] // 2)", "range(len(x))"]
LASTS = ["a.sum(1)", "b.mean()", "(a * b).reshape([-1, 2])", "a[0, :, 1]"]
# Only the default mode repeats these in every call.
EFFECTS = [
    "self.calls += 1; a = a + self.calls / 8",
    "self.log.append(x.shape[0])",
    "a = a * random.random()",
    "b = self.drop(b)",
    "a = a + ops.rand([4])",
    "b = b * float(a.mean())",
]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.has_effects = seed % 3 == 2
        # Half of the programs leave out tests on data, which the default mode never traces.
        self.tests = TESTS if seed % 2 else TESTS[:4]

    def fill(self, options):
        u, v = self.random.choices("ab", k=2)
        test = self.random.choice(self.tests).format(u=u)
        return self.random.choice(options).format(
            u=u, v=v, test=test, number=f"({self.random.choice(NUMBERS)})"
        )

    def block(self, count, depth, is_in_loop=False):
        lines = "\n".join(self.statement(depth, is_in_loop) for _ in range(count))
        return textwrap.indent(lines, "    ")

    def statement(self, depth, is_in_loop):
        kind, target = self.random.random(), self.random.choice("ab")
        if depth and kind < 0.2:
            then, otherwise = (self.block(1, depth - 1, is_in_loop) for _ in range(2))
            return f"if {self.fill(['{test}'])}:\n{then}\nelse:\n{otherwise}"
        if depth and kind < 0.32:
            body = self.block(2, depth - 1, True)
            return f"for _ in {self.random.choice(LOOPS)}:\n{body}\n    a, b = a.tanh(), b.tanh()"
        if is_in_loop and kind < 0.45:
            return f"if {self.fill(['{test}'])}:\n    {self.random.choice(['break', 'continue'])}"
        if kind > 0.92:
            return f"{target} = {target} * 1; {target}[:, 0] = {self.fill(['{number}'])}"
        if self.has_effects and kind > 0.7:
            return self.random.choice(EFFECTS)
        return f"{target} = {self.fill(TENSORS)}"

    def source(self):
        body = textwrap.indent(self.block(4, 2), "    ")
        return MODEL.format(body=body, last=self.random.choice(LASTS))


def imported(source, path):
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def array(shape, seed):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def step(model, x, seed):
    """Return the outputs and the gradient of the input."""
    core.seed(seed)
    random.seed(seed)
    leaf = core.to_tensor(x, stop_gradient=False)
    outputs = model(leaf)
    sum(y.sin().sum() for y in outputs).backward()
    return [*outputs, np.zeros_like(x) if leaf.grad is None else leaf.grad]


def state(model):
    grads = [np.zeros(p.shape) if p.grad is None else p.grad for p in model.parameters()]
    return [*grads, *model.parameters(), model.calls, model.log]


def assert_close(actual, expected, who):
    for a, b in zip(actual, expected, strict=True):
        a, b = np.asarray(a), np.asarray(b)
        assert a.shape == b.shape, who
        np.testing.assert_allclose(a, b, 2e-3, 2e-4 * (1 + abs(b).max(initial=0)), err_msg=who)


def change(module, models, turn):
    module.SETTINGS["shift"] = turn / 4
    for model in models:
        model.scale, model.flag = 2 / turn, not model.flag
        model.steps[0] = turn
        model.train() if turn == 2 else model.eval()


def predict(predictor, x):
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.run()
    return [predictor.get_output_handle(n).copy_to_cpu() for n in predictor.get_output_names()]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.filterwarnings("ignore:.*only Sampan")
def test_every_way_to_run_agrees_with_eager(seed, tmp_path):
    writer = Writer(seed)
    source = writer.source()
    print(source[source.index("def forward") :])
    module = imported(source, tmp_path / f"program_{seed}.py")
    core.seed(seed)
    eager, spec = module.Model(), SPEC if seed % 4 < 2 else None
    converted = {
        name: jit.to_static(copy.deepcopy(eager), spec, full_graph=name == "full_graph")
        for name in ["default", *([] if writer.has_effects else ["full_graph"])]
    }
    for turn, shape in enumerate(SHAPES):
        if turn in (2, 4):
            change(module, [eager, *converted.values()], turn)
        x = array(shape, turn)
        expected = [*step(eager, x, turn), *state(eager)]
        stream = core.get_rng_state()
        for name, model in converted.items():
            assert_close([*step(model, x, turn), *state(model)], expected, name)
            assert core.get_rng_state() == stream
    pairs = zip(converted["default"].parameters(), eager.parameters(), strict=True)
    assert all((a.grad is None) == (b.grad is None) for a, b in pairs)
    if writer.has_effects:
        return

    path = str(tmp_path / "model")
    jit.save(eager, path, SPEC)
    loaded = jit.load(path)
    suffix = ".json" if seed % 2 else ".pdmodel"
    config = inference.Config(path + suffix, path + ".pdiparams")
    predictor = inference.create_predictor(config)
    for turn, shape in enumerate(SHAPES[:4]):
        x = array(shape, turn + 10)
        expected = step(eager, x, turn)
        assert_close(step(loaded, x, turn), expected, "jit.load")
        assert_close(predict(predictor, x), expected[:2], "predictor")
