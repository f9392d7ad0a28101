"""What the scripts cannot compare with Paddle 1.8.5: random layers, refusals and idioms."""

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import dygraph
from paddle.fluid import layers as L

X = np.arange(6, dtype="float32").reshape(2, 3) - 2


@pytest.fixture
def x(monkeypatch):
    """An input of a new program, in the mode that a 1.8 script starts in."""
    monkeypatch.setattr(paddle._modes, "is_chosen", False)
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.scope_guard(fluid.Scope()), fluid.unique_name.guard():
        yield fluid.data("x", [None, 3])
    paddle.disable_static()


def started():
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    return executor


def run(*fetches, **feed):
    return started().run(feed={"x": X, **feed}, fetch_list=fetches)


def filled(values):
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(np.array(values)))


def test_integers_divide_towards_zero_and_keep_their_dtype(x):
    a, b = L.assign(np.array([-7, 7, -7, 7])), L.assign(np.array([2, -2, -2, 2]))
    results = run(a / b, a // b, a % b, L.elementwise_mod(a, b), 14 / a, a + 1.0, L.scale(a, 2.5))
    assert {result.dtype.name for result in results} == {"int64"}
    assert [result.tolist() for result in results] == [
        *[[-3, -3, 3, 3]] * 2,
        *[[-1, 1, -1, 1]] * 2,
        [-2, 2, -2, 2],
        [-6, 8, -6, 8],
        [-14, 14, -14, 14],
    ]


def test_the_old_division_ends_with_the_guard():
    with dygraph.guard():
        assert (dygraph.to_variable(np.array([7])) / 2).tolist() == [3]
        assert isinstance(dygraph.to_variable(X), fluid.Variable)
    assert (paddle.to_tensor([7]) / 2).tolist() == [3.5]


def test_a_variable_as_an_index_drops_its_axis(x):
    one = L.ones([1], "int32")
    assert [each.tolist() for each in run(x[one], x[:, one])] == [[1, 2, 3], [-1, 2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: L.relu(X), "relu: x is of type ndarray"),
        (lambda x: L.mean(L.cast(x, "int64")), "mean: x is int64"),
        (lambda x: L.fc(L.cast(x, "int64"), 2), "fc: input is int64"),
        (lambda x: L.log(L.cast(x, "float16")), "log: x is float16"),
        (lambda x: L.dropout(x, 0.5, is_test=x), "is_test is of type Variable"),
        (lambda x: L.Normal(1, 1.0), "parameter is 1"),
        (lambda x: L.hsigmoid(x, L.argmax(x), 4, is_custom=True), "path_table"),
        (lambda x: L.nce(x, L.argmax(x), 4, sampler="custom_dist"), "each of 4 classes"),
        (lambda x: L.beam_search(L.argmax(x), x, None, x, 2, 1), "lod_level=2"),
        (lambda x: L.random_crop(x, [4]), "does not fit"),
        (lambda x: L.randint(3, 3, [2]), r"\[3, 3\)"),
        (lambda x: L.interpolate(L.unsqueeze(x, [0, 0]), [2]), "needs 2"),
    ],
)
def test_bad_arguments_are_named(x, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(x)


@pytest.mark.parametrize("sampler", ["uniform", "log_uniform", "custom_dist"])
def test_nce_has_the_expected_loss(sampler):
    ids, samples = np.arange(4), 2000
    chances = {
        "uniform": np.full(4, 0.25),
        "log_uniform": np.log1p(1 / (ids + 1)) / np.log(4),
        "custom_dist": np.array([0.1, 0.0, 0.6, 0.3]),
    }[sampler]
    weight = np.linspace(-2, 2, 12, dtype="float32").reshape(4, 3)
    with dygraph.guard():
        layer = dygraph.NCE(4, 3, None, filled(weight), None, samples, sampler, chances, 1)
        loss = layer(dygraph.to_variable(X[1:]), dygraph.to_variable(np.array([[2]])))
    score, noise = 1 / (1 + np.exp(-weight @ X[1])), samples * chances
    # The log-uniform sampler never draws the last class.
    drawn = (chances > 0) & ((ids < 3) | (sampler != "log_uniform"))
    total = np.log1p(noise[2] / score[2]) + noise[drawn] @ np.log1p(score[drawn] / noise[drawn])
    np.testing.assert_allclose(float(loss) * (samples + 1), total, rtol=0.02)


def test_sampling_every_class_gives_the_softmax(x):
    label = L.assign(np.array([[0], [0]]))
    losses = [L.sampled_softmax_with_cross_entropy(x, label, 3, seed=k) for k in range(1, 30)]
    *sampled, whole = run(*losses, L.softmax_with_cross_entropy(x, label))
    np.testing.assert_allclose(np.median(sampled, 0), whole, atol=0.4)


def test_lstm_reads_cudnn_s_layout(x):
    rng = np.random.RandomState(0)
    steps, h, c = (rng.randn(*shape).astype("float32") for shape in [(5, 2, 3), *[(4, 2, 4)] * 2])
    with dygraph.guard():
        model = paddle.nn.LSTM(3, 4, 2, "bidirect", time_major=True)
        y, last = model(paddle.to_tensor(steps), (paddle.to_tensor(h), paddle.to_tensor(c)))
        expected, weights = [each.numpy() for each in (y, *last)], model.parameters()
        flat = np.concatenate([p.numpy().ravel() for n in (2, 1) for p in weights if p.ndim == n])
    start = fluid.initializer.NumpyArrayInitializer(flat)
    found = L.lstm(*map(L.assign, (steps, h, c)), 5, 4, 2, 0.0, True, default_initializer=start)
    for actual, wanted in zip(run(*found), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)


def test_gru_unit_says_that_it_keeps_its_activations(x):
    with pytest.warns(UserWarning, match="always sigmoid and tanh"):
        L.gru_unit(x, x[:, :1], 3, activation="relu")


def test_seeded_crops_and_shuffles_differ_between_runs_and_repeat(x):
    fetches = [L.random_crop(x, [2], 5), fluid.contrib.layers.shuffle_batch(x, 5)]

    def draws(executor):
        return [executor.run(feed={"x": X}, fetch_list=fetches) for _ in range(30)]

    first, second = draws(started()), draws(started())
    np.testing.assert_equal(first, second)
    assert {tuple(crop[0]) for crop, _ in first} == {(-2, -1), (-1, 0)}
    assert {tuple(rows[:, 0]) for _, rows in first} == {(-2, 1), (1, -2)}


def test_random_integers(x):
    drawn, seeded, order = run(L.randint(2, 5, [99]), L.randint(-2, 1, [99], seed=1), L.randperm(6))
    assert (set(drawn), set(seeded), sorted(order)) == ({2, 3, 4}, {-2, -1, 0}, [*range(6)])


def test_tdm_sampler_draws_other_nodes_and_masks_padding(x):
    tree = filled(np.int32([[1, 3], [2, 0]])), filled(np.int32([[1], [2], [3], [4]]))
    items = L.assign(np.int32([[0], [1]]))
    found = fluid.contrib.layers.tdm_sampler(items, [1, 1], [2, 2], 2, *tree, output_list=False)
    assert [each.tolist() for each in run(*found)] == [
        [[1, 2, 3, 4], [2, 1, 0, 0]],
        [[1, 0, 1, 0], [1, 0, 0, 0]],
        [[1, 1, 1, 1], [1, 1, 0, 0]],
    ]


def test_sequence_layers_match_their_functions(x):
    rows, half = L.lod_reset(x, target_lod=[0, 2]), fluid.initializer.Constant(0.5)
    pairs = run(
        dygraph.RowConv("a", 1, half)(rows),
        L.row_conv(rows, 1, half),
        dygraph.SequenceConv("b", 2, param_attr=half, act="tanh")(rows),
        L.sequence_conv(rows, 2, param_attr=half, act="tanh"),
    )
    np.testing.assert_equal(pairs[::2], pairs[1::2])


def test_dpsgd_clips_each_gradient(x):
    fluid.optimizer.Dpsgd(0.1, 0.5, 1.0, 0.0).minimize(
        L.reduce_sum(L.fc(x, 1, bias_attr=False, param_attr=filled(np.zeros((3, 1), "float32"))))
    )
    (weight,) = run("fc_0.w_0")
    np.testing.assert_allclose(weight.ravel(), -0.05 * X.sum(0) / np.linalg.norm(X.sum(0)), 1e-5)


def test_a_loop_fills_its_cache_from_the_parent_block(x):
    program, cache = fluid.default_main_program(), fluid.data("cache", [None, 0])

    def body(count, held):
        program.current_block_idx = program.current_block().parent_idx
        L.assign(L.fc(x, 3, param_attr=filled(np.eye(3, dtype="float32"))), cache)
        program.current_block_idx = 0
        return count + 1, held * 2

    _, result = L.while_loop(lambda count, _: count < 3, body, [L.zeros([1], "int64"), cache])
    np.testing.assert_equal(run(result), [X * 8])
    assert [each.name for each in program.all_parameters()] == ["fc_0.w_0", "fc_0.b_0"]


def test_an_array_is_fetched_as_a_list(x):
    array = L.array_write(L.lod_reset(x, target_lod=[0, 1, 2]), L.zeros([1], "int64"))
    L.array_write(L.lod_reset(x[:1] * 2, target_lod=[0, 1]), L.ones([1], "int64"), array)
    np.testing.assert_equal(run(array, x), [[X, X[:1] * 2], X])
    (elements,) = started().run(feed={"x": X}, fetch_list=[array], return_numpy=False)
    assert [each.lod() for each in elements] == [[[0, 1, 2]], [[0, 1]]]


def test_each_device_gives_its_own_result_without_training(x):
    mean, program = L.mean(x), fluid.CompiledProgram(fluid.default_main_program())
    results = started().run(program.with_data_parallel(), [{"x": X}, {"x": X + 1}], [mean])
    np.testing.assert_equal(results, [[0.5, 1.5]])


def test_evaluators_add_up_until_they_are_reset(x):
    guess, truth = (
        L.lod_reset(L.assign(np.array(ids)[:, None]), target_lod=[0, 2, 4])
        for ids in ([0, 1, 0, 0], [0, 1, 0, 1])
    )
    edits, chunks = (
        fluid.evaluator.EditDistance(guess, truth),
        fluid.evaluator.ChunkEvaluator(guess, truth, "IOB", 1),
    )
    executor = started()
    for _ in range(2):
        executor.run()
    np.testing.assert_allclose(edits.eval(executor), [[0.25], [0.5]])
    np.testing.assert_allclose(chunks.eval(executor), [[1 / 3], [0.5], [0.4]], 1e-6)
    chunks.reset(executor)
    assert not np.any(chunks.eval(executor))


def test_load_reads_a_saved_variable(x, tmp_path):
    L.fc(x, 1, param_attr=filled(X[:1].T))
    fluid.io.save_params(started(), tmp_path)
    L.load(out := L.create_tensor("float32"), str(tmp_path / "fc_0.w_0"))
    np.testing.assert_equal(run(out), [X[:1].T])


def test_the_oldest_predictor_takes_buffers(x, tmp_path):
    fluid.io.save_inference_model(tmp_path, ["x"], [x * 2], started())
    config, given = fluid.core.NativeConfig(), fluid.core.PaddleTensor()
    config.model_dir, given.shape = str(tmp_path), [2, 3]
    given.data, given.dtype = (
        fluid.core.PaddleBuf(X.ravel().tolist()),
        fluid.core.PaddleDType.FLOAT32,
    )
    (result,) = fluid.core.create_paddle_predictor(config).run([given])
    assert (result.shape, result.data.float_data()) == ([2, 3], (X * 2).ravel().tolist())


def test_the_translator_saves_the_last_function(x, tmp_path):
    @dygraph.declarative
    def both(a, b):
        return a * 2, b + 1

    with dygraph.guard():
        both(dygraph.to_variable(X), dygraph.to_variable(X + 1))
    with pytest.raises(ValueError, match="a is left out"):
        dygraph.ProgramTranslator().save_inference_model(tmp_path, feed=[1])
    dygraph.ProgramTranslator().save_inference_model(tmp_path, feed=[1], fetch=[1])
    program, (name,), fetches = fluid.io.load_inference_model(tmp_path, started())
    np.testing.assert_equal(started().run(program, {name: X}, fetches), [X + 1])


def test_fleet_trains_in_one_process_and_refuses_servers(x):
    from paddle.fluid.incubate.fleet.base import role_maker
    from paddle.fluid.incubate.fleet.collective import DistributedStrategy, fleet
    from paddle.fluid.incubate.fleet.parameter_server import distribute_transpiler

    fleet.init(role_maker.PaddleCloudRoleMaker(is_collective=True))
    loss, strategy = L.mean(L.fc(x, 1)), DistributedStrategy()
    fleet.distributed_optimizer(fluid.optimizer.SGD(0.1), strategy).minimize(loss)
    executor = started()
    first, second = (executor.run(fleet.main_program, {"x": X}, [loss])[0] for _ in range(2))
    assert second < first
    strategy.use_amp = True
    for call in (
        lambda: fleet.distributed_optimizer(None, strategy),
        lambda: fleet.init(role_maker.PaddleCloudRoleMaker()),
        lambda: distribute_transpiler.fleet.init(None),
        lambda: setattr(fluid.ExecutionStrategy(), "num_iteration_per_run", 2),
        fluid.DistributeTranspiler,
    ):
        with pytest.raises(NotImplementedError, match="does not offer"):
            call()


def test_a_model_is_saved_and_loaded_as_bytes(x, tmp_path):
    y, executor = L.fc(x, 2), started()
    fluid.io.save_inference_model(tmp_path, ["x"], [y], executor)
    files = (tmp_path / "__model__").read_bytes(), fluid.io.save_persistables(executor, None)
    expected = executor.run(feed={"x": X}, fetch_list=[y])
    with fluid.scope_guard(fluid.Scope()):
        program, _, fetches = fluid.io.load_inference_model(None, executor, *files)
        np.testing.assert_equal(executor.run(program, {"x": X}, fetches), expected)


def test_places_average_their_gradients_and_each_takes_a_batch_of_a_started_loader(x):
    w = L.create_parameter([1], "float32", attr=filled(np.ones(1, "float32")))
    loader = fluid.io.DataLoader.from_generator([x], capacity=2, iterable=False)
    loader.set_batch_generator(lambda: iter([[X], [X + 1]]))
    loss = L.reduce_sum(x * w)
    fluid.optimizer.SGD(1.0).minimize(loss)
    program = fluid.CompiledProgram(fluid.default_main_program())
    program, executor = program.with_data_parallel(places=fluid.cpu_places(2)), started()
    loader.start()
    np.testing.assert_equal(executor.run(program, fetch_list=[loss, w]), [[3, 9], [-5, -5]])
    with pytest.raises(fluid.core.EOFException):
        executor.run(program)
    loader.reset()


def test_several_places_refuse_what_they_cannot_average(x):
    y, feed = fluid.data("y", [None, 3]), [{"x": X, "y": X}] * 2
    loss = L.mean(L.square(L.fc(L.fc(x + y, 2), 1)))
    fluid.optimizer.SGD(0.1).minimize(loss)
    program = fluid.CompiledProgram(fluid.default_main_program())
    uneven = {"x": X, "y": np.ones((3, 3), "float32")}
    with pytest.raises(ValueError, match="equally many of the 3 places"):
        started().run(program.with_data_parallel(places=fluid.cpu_places(3)), uneven)
    with pytest.raises(NotImplementedError, match="pruning"):
        started().run(program, feed, [loss], use_prune=True)
    fluid.optimizer.SGD(0.1).minimize(loss)
    with pytest.raises(NotImplementedError, match="twice in a row"):
        started().run(program, feed, [loss])


@pytest.mark.parametrize(
    ("flags", "expected"), [([True], 1), ([True, True], 1), ([True, False], 13)]
)
def test_stop_gradient_holds_for_earlier_uses_in_dynamic_mode(flags, expected):
    with dygraph.guard():
        a = paddle.to_tensor([2.0], stop_gradient=False)
        square = a * a
        y = square * 3 + a
        for flag in flags:
            square.stop_gradient = flag
        del square
        y.backward()
        assert a.gradient() == [expected]


def test_a_stopped_leaf_gets_zeros_and_a_stopped_copy_spares_its_source():
    with dygraph.guard():
        a = paddle.to_tensor([2.0], stop_gradient=False)
        y = a * 3
        a.stop_gradient = True
        y.backward()
        assert a.gradient() == [0]
        a.stop_gradient = False
        y = a * 3
        for copy in (a.astype("float32"), L.dropout(a, 0.0)):
            copy.stop_gradient = True
        y.backward()
        assert a.gradient() == [3]
    # Paddle 2 and 3 read the flag only where the tensor is used.
    y = a * 3
    a.stop_gradient = True
    y.backward()
    assert a.gradient() == [6]


def test_group_norm_without_a_scale_has_the_true_gradient(x):
    values, weights = np.random.default_rng(0).standard_normal((2, 1, 4, 2, 2))
    image = fluid.data("image", values.shape, "float64")
    image.stop_gradient = False
    loss = L.reduce_sum(L.group_norm(image, 2, act="relu6") * L.assign(weights))
    (grad,) = run(*fluid.gradients(loss, image), image=values)
    steps = 1e-6 * np.eye(16).reshape(16, *values.shape)
    slopes = [run(loss, image=values + h)[0] - run(loss, image=values - h)[0] for h in steps]
    np.testing.assert_allclose(grad.ravel(), np.ravel(slopes) / 2e-6, atol=1e-6)
