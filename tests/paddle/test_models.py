"""Saving and loading layers and fluid programs."""

import models
import numpy as np
import pytest
from model_files import SAVED, assert_same, op_types

import paddle
from paddle import fluid, nn
from sampan.cli import main


@pytest.fixture(params=[".json", ".pdmodel"])
def suffix(request, set_flags):
    set_flags({"FLAGS_enable_pir_api": request.param == ".json"})
    return request.param


@pytest.fixture
def static_mode():
    paddle.enable_static()
    with fluid.scope_guard(fluid.Scope()), fluid.program_guard(fluid.Program(), fluid.Program()):
        yield fluid.Executor()
    paddle.disable_static()


@pytest.mark.parametrize("name", models.MODELS)
def test_a_model_is_saved_loaded_converted_and_saved_again(name, suffix, tmp_path):
    expected = models.export_model(name, prefix := str(tmp_path / "模型"))
    assert_same(models.run_model(name, prefix), expected)
    with paddle.no_grad():
        assert_same(models.run_model(name, prefix), expected)
    other = {".json": ".pdmodel", ".pdmodel": ".json"}[suffix]
    assert main(["convert", prefix + suffix, str(tmp_path / f"converted{other}")]) == 0
    assert_same(models.predict(name, str(tmp_path / "converted")), expected)
    paddle.jit.save(paddle.jit.load(prefix), prefix)
    assert_same(models.predict(name, prefix), expected)


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/state.*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_checkpoints_of_earlier_releases_open(path):
    assert paddle.load(path)["w"].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_loaded_layer_trains_as_the_original(suffix, tmp_path):
    original = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1D(3), nn.Tanh())
    paddle.jit.save(original, tmp_path / "m", [paddle.static.InputSpec([None, 4])])
    assert original.training
    loaded, x = paddle.jit.load(tmp_path / "m").train(), paddle.randn([8, 4])
    for model in (original, loaded):
        sgd = paddle.optimizer.SGD(0.1, parameters=model.parameters())
        for _ in range(3):
            model(x)[:, 0].square().sum().backward()
            sgd.step()
            sgd.clear_grad()
    assert_same([loaded.eval()(x)], [original.eval()(x)])
    assert paddle.load(tmp_path / "m").keys() == original.state_dict().keys()


def test_resuming_continues_bit_for_bit(tmp_path):
    def start():
        with paddle.utils.unique_name.guard():
            model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.BatchNorm1D(4))
            schedule = paddle.optimizer.lr.StepDecay(0.1, 2)
            return model, schedule, paddle.optimizer.AdamW(schedule, parameters=model.parameters())

    def train(model, schedule, optimizer):
        for _ in range(3):
            model(paddle.randn([8, 4])).sin().sum().backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
        return [p.tolist() for p in model.parameters()]

    first = start()
    train(*first)
    paddle.save(
        [first[0].state_dict(), first[2].state_dict(), paddle.get_rng_state()], tmp_path / "c"
    )
    expected, second, saved = train(*first), start(), paddle.load(tmp_path / "c")
    second[0].set_state_dict(saved[0])
    second[2].set_state_dict(saved[1])
    paddle.set_rng_state(saved[2])
    assert train(*second) == expected


def test_a_fluid_model_with_sequences(static_mode, tmp_path):
    words = fluid.layers.data("words", [1], dtype="int64", lod_level=1)
    hidden, _ = fluid.layers.dynamic_lstm(fluid.layers.embedding(words, [9, 8]), 8)
    results = [fluid.layers.sequence_pool(hidden, "max"), fluid.layers.sequence_reverse(hidden)]
    static_mode.run(fluid.default_startup_program())
    feed = {"words": fluid.create_lod_tensor([[1, 2], [3, 4, 5]], [[2, 3]], fluid.CPUPlace())}
    expected = static_mode.run(feed=feed, fetch_list=results)
    fluid.io.save_inference_model(tmp_path, ["words"], results, static_mode)
    with fluid.scope_guard(fluid.Scope()):
        program, _, fetches = fluid.io.load_inference_model(tmp_path, static_mode)
        assert_same(static_mode.run(program, feed, fetches), expected)
    assert "lstm" in (types := op_types(tmp_path / "__model__"))
    assert not types & {"expand_v2", "matmul_v2", "sampan_op", "sampan_offsets"}
    old = fluid.core.create_paddle_predictor(fluid.core.AnalysisConfig(tmp_path))
    given = fluid.core.PaddleTensor(np.array(feed["words"]), lod=feed["words"].lod())
    pooled, rows = old.run([given])
    assert_same([pooled.as_ndarray(), rows.as_ndarray()], expected)
    assert rows.lod == [[0, 2, 5]]


def test_a_failed_load_changes_nothing(static_mode, tmp_path):
    fluid.layers.fc(fluid.data("x", [None, 2]), 3)
    static_mode.run(fluid.default_startup_program())
    program = fluid.default_main_program()
    before = {name: np.array(x) for name, x in program.state_dict().items()}
    weight, bias = before
    with pytest.raises(RuntimeError, match=rf"{bias} is float32\[3\].*float32\[4\]"):
        program.set_state_dict({weight: before[weight] + 1, bias: np.zeros(4, "float32")})
    assert_same(map(np.array, program.state_dict().values()), before.values())


def test_both_formats_are_written_until_the_flag_picks_one(set_flags, tmp_path):
    prefix, x = tmp_path / "net", paddle.ones([1, 2])
    paddle.jit.save(first := nn.Linear(2, 2), prefix, [x])
    for suffix in (".json", ".pdmodel"):
        assert_same([paddle.jit.load(f"{prefix}{suffix}")(x)], [first(x)])
    set_flags({"FLAGS_enable_pir_api": False})
    paddle.jit.save(second := nn.Linear(2, 3), prefix, [x])
    assert not (tmp_path / "net.json").exists()
    assert_same([paddle.jit.load(prefix)(x)], [second(x)])


def test_a_model_without_weights_has_no_file_for_them(tmp_path):
    prefix, spec = str(tmp_path / "model"), [paddle.static.InputSpec([None, 2])]
    paddle.jit.save(paddle.nn.Linear(2, 2), prefix, spec)
    paddle.jit.save(paddle.nn.ReLU(), prefix, spec)
    assert not (tmp_path / "model.pdiparams").exists()
    for paths in ([f"{prefix}.json", f"{prefix}.pdiparams"], [str(tmp_path)]):
        predictor = paddle.inference.create_predictor(paddle.inference.Config(*paths))
        assert predictor.run([paddle.to_tensor([[-1.0, 2.0]])])[0].tolist() == [[0, 2]]
