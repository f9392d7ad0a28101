"""What a run does to state, feeds and fetches. The numbers are Paddle 1.8.5's and 2.6.2's."""

import threading

import numpy as np
import pytest

import paddle
from paddle import fluid
from paddle.fluid import layers
from paddle.fluid.optimizer import SGD, Adam

X = {"x": np.array([1, 2], "float32")}


@pytest.fixture(autouse=True)
def program():
    main = fluid.Program()
    paddle.enable_static()
    scope, names = fluid.scope_guard(fluid.Scope()), fluid.unique_name.guard()
    with fluid.program_guard(main, fluid.Program()), scope, names:
        yield main
    paddle.disable_static()


@pytest.fixture
def x():
    return fluid.data("x", [2])


def weight(name="w"):
    ones = fluid.initializer.Constant(1.0)
    return layers.create_parameter([2], "float32", name, default_initializer=ones)


def started():
    executor = fluid.Executor()
    executor.run(fluid.default_startup_program())
    return executor


def held(name):
    return np.array(fluid.global_scope().find_var(name).get_tensor()).tolist()


def close(values):
    return pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("use_prune", [False, True])
@pytest.mark.parametrize("kind", ["cond", "case", "switch_case", "Switch"])
def test_the_optimizer_of_the_taken_branch_updates(program, x, kind, use_prune):
    index, hidden = fluid.data("index", [1], "int32"), weight() * x
    first, second = (
        lambda rule=rule: rule.minimize(layers.mean(hidden * hidden)) and None
        for rule in (Adam(0.1), SGD(0.1))
    )
    if kind == "Switch":
        with layers.Switch() as switch:
            with switch.case(index < 1):
                first()
            with switch.default():
                second()
    elif kind == "switch_case":
        layers.switch_case(index, [first, second])
    elif kind == "case":
        layers.case([(index < 1, first)], second)
    else:
        layers.cond(index < 1, first, second)
    executor = started()
    for each in (0, 1, 0, 0):
        feed = X | {"index": np.array([each], "int32")}
        executor.run(feed=feed, use_prune=use_prune)
        executor.run(program.clone(for_test=True), feed)
    assert held("w") == close([0.6133, 0.3545])


@pytest.mark.parametrize("kind", ["while_loop", "While"])
def test_an_optimizer_in_a_loop_updates_in_every_turn(x, kind):
    w, rule, turn = weight(), SGD(0.1), layers.zeros([1], "int64")

    def body(turn):
        rule.minimize(layers.mean(w * w * x))
        return turn + 1

    if kind == "While":
        with layers.While(going := turn < 3).block():
            layers.assign(layers.assign(body(turn), turn) < 3, going)
    else:
        layers.while_loop(lambda turn: turn < 3, body, [turn])
    started().run(feed=X)
    assert held("w") == close([0.9**3, 0.8**3])


def test_pruning_keeps_all_optimizers_or_the_fetched_ones(program, x):
    loss = layers.mean(weight() * x)
    update = SGD(0.5).minimize(loss)
    SGD(0.25).minimize(layers.mean(weight("u") * x * x))
    layers.increment(layers.create_global_var([1], 0, "float32", name="count"))
    executor = started()
    parallel = fluid.CompiledProgram(program).with_data_parallel(loss.name)
    executor.run(parallel, X, [loss.name], use_prune=True)
    assert (held("w"), held("u"), held("count")) == ([0.75, 0.5], [0.875, 0.5], [0])
    assert len(executor.run(program, X, [loss, update])) == 1
    assert (held("w"), held("u"), held("count")) == ([0.5, 0], [0.875, 0.5], [0])


def test_a_fed_result_counts_where_the_run_does_not_compute_it(x):
    doubled = x * 2
    total, executor, feed = doubled + 1, started(), {doubled.name: np.full(2, 7, "float32")}
    assert executor.run(feed=feed, fetch_list=[total])[0].tolist() == [8, 8]
    assert executor.run(feed=X | feed, fetch_list=[total], use_prune=True)[0].tolist() == [8, 8]
    with pytest.warns(UserWarning, match=f"assigns {doubled.name}"):
        assert executor.run(feed=X | feed, fetch_list=[total])[0].tolist() == [3, 5]


def test_fed_state_stays_in_the_scope_and_is_updated_there(x):
    SGD(0.5).minimize(layers.mean(weight() * x))
    executor, fed = started(), np.full(2, 5, "float32")
    executor.run(feed=X | {"w": fed})
    assert (held("w"), fed.tolist()) == ([4.75, 4.5], [5, 5])
    with pytest.raises(ValueError, match=r"w is declared as float32\[2\], but was fed"):
        executor.run(feed=X | {"w": np.zeros(3, "float32")})
    assert held("w") == [4.75, 4.5]


@pytest.mark.parametrize("shape", [[1], [4], [2, 2], [2, 1, 3]])
def test_a_created_tensor_takes_a_feed_of_any_shape(shape):
    made, fed = layers.create_tensor("float32", "t"), np.random.default_rng(0).random(shape, "f")
    fetches = [layers.reduce_sum(made), layers.mean(layers.relu(made)), made * 2, made]
    results = started().run(feed={"t": fed}, fetch_list=fetches)
    for result, expected in zip(results, [[fed.sum()], [fed.mean()], fed * 2, fed], strict=True):
        assert (result.shape, result.dtype) == (np.shape(expected), "float32")
        np.testing.assert_allclose(result, expected, 1e-6)


def test_a_created_tensor_refuses_what_it_cannot_know():
    total = layers.reduce_sum(layers.create_tensor("float32", "t"), -1)
    with pytest.raises(ValueError, match="t has 2 axes"):
        started().run(feed={"t": np.ones((2, 2), "float32")}, fetch_list=[total])
    with pytest.raises(ValueError, match="t, which was neither fed nor assigned"):
        started().run(fetch_list=[total])


def test_a_created_tensor_takes_the_shape_of_what_is_assigned(x):
    made, kept = layers.create_tensor("float32"), layers.create_tensor("float32", "kept", True)
    with layers.Switch() as switch, switch.case(x[:1] > 0):
        layers.assign(layers.reshape(x, [2, 1]), made)
    layers.assign(made * 2, kept)
    started().run(feed=X)
    assert held("kept") == [[2], [4]]


def test_a_gradient_passes_through_assigned_state(x):
    state = layers.create_global_var([2], 2, "float32")
    state.stop_gradient = False
    layers.assign(weight() * x, state)
    SGD(0.1).minimize(layers.mean(state * state))
    started().run(feed=X)
    assert held("w") == close([0.9, 0.6])


class Accumulating(layers.RNNCell):
    def call(self, step, state):
        state = layers.fc(step, 3, bias_attr=False) + state
        return state, state


@pytest.mark.parametrize("count", [None, 5])
def test_the_steps_of_a_cell_share_their_parameters(program, count):
    steps, start = fluid.data("x", [None, count, 2]), fluid.data("start", [None, 3])
    outputs, _ = layers.rnn(Accumulating(), steps, start)
    layers.rnn(layers.GRUCell(4, "p", fluid.ParamAttr("b")), layers.fc(outputs, 3, 2))
    names = {each.name for each in program.all_parameters()}
    assert names == {
        "fc_0.w_0",
        "fc_1.w_0",
        "fc_1.b_0",
        "p_gate",
        "p_candidate",
        "b_gate",
        "b_candidate",
    }
    fed = np.random.default_rng(0).random((2, 5, 2), "float32")
    (result,) = started().run(feed={"x": fed, "start": np.zeros((2, 3), "f")}, fetch_list=[outputs])
    np.testing.assert_allclose(result, (fed @ held("fc_0.w_0")).cumsum(1), atol=1e-5)


def test_fluid_layers_are_traced():
    class Net(fluid.dygraph.Layer):
        def forward(self, x):
            return layers.mean(layers.elementwise_add(layers.scale(x, 2.0), x, act="relu"))

    with fluid.dygraph.guard():
        x = fluid.dygraph.to_variable(np.array([-1, 4], "float32"))
        assert fluid.dygraph.TracedLayer.trace(Net(), [x])[1]([x])[0].tolist() == [6]
        assert fluid.dygraph.declarative(Net().forward)(x).numpy().tolist() == [6]


def test_the_default_programs_seed_dynamic_mode(program):
    def weights(seed):
        with fluid.dygraph.guard():
            fluid.default_main_program().random_seed = seed
            return fluid.dygraph.Linear(3, 3).weight.numpy().tolist()

    assert weights(7) == weights(7) != weights(8)
    assert program.random_seed == 0


def in_thread(function):
    results = []
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def test_a_thread_starts_in_the_chosen_mode():
    assert not in_thread(paddle.in_dynamic_mode)
    with fluid.dygraph.guard():
        assert in_thread(lambda: layers.ones([1], "int64").item()) == 1
    assert not in_thread(paddle.in_dynamic_mode)
    samples = fluid.io.buffered(lambda: [paddle.ones([1]).item()], 2)
    doubled = fluid.io.xmap_readers(lambda n: (paddle.ones([1]) + n).item(), samples, 1, 2)
    assert list(doubled()) == [2]
    paddle.disable_static()
    assert in_thread(paddle.in_dynamic_mode)


def test_threads_keep_their_guards_and_branches_apart():
    def build():
        with fluid.program_guard(own := fluid.Program()):
            layers.relu(fluid.data("y", [1]))
        return [each.type for each in own.global_block().ops]

    def guarded():
        with fluid.dygraph.guard():
            return paddle.in_dynamic_mode(), in_thread(build)

    def branching():
        return layers.cond(fluid.data("c", [1], "bool"), lambda: seen.append(in_thread(guarded)))

    seen = []
    in_thread(lambda: fluid.program_guard(fluid.Program())(branching)())
    assert seen == [(True, ["relu"])]


def test_a_clone_and_its_original_change_apart(program, x):
    w = weight()
    hidden = w * x
    loss, twin = layers.mean(hidden * w), program.clone()
    twin.global_block().var(hidden.name).stop_gradient = True
    with fluid.program_guard(twin):
        layers.assign(loss * 2, loss)
    update, executor = SGD(0.5).minimize(loss), started()
    assert executor.run(twin, X, [loss])[0].item() == 3
    assert executor.run(program.clone(), X, [loss, update])[0].item() == 1.5
    assert held("w") == [0.5, 0]


def test_a_worker_s_guards_leave_other_threads_names_and_scope_alone():
    def look():
        return fluid.unique_name.generate("n"), fluid.global_scope()

    def guarded():
        with fluid.dygraph.guard(), fluid.scope_guard(fluid.Scope()):
            return look(), in_thread(look)

    first, scope = look()
    own, other = in_thread(guarded)
    assert (first, own[0], other) == ("n_0", "n_0", ("n_1", scope))
    assert own[1] is not scope


def test_the_steps_of_a_decoder_share_their_parameters(program):
    def embed(ids):
        return fluid.embedding(ids, [5, 2])

    decoder = layers.BeamSearchDecoder(Accumulating(), 0, 1, 2, embed, lambda x: layers.fc(x, 5, 2))
    layers.dynamic_decode(decoder, fluid.data("start", [None, 3]), 4)
    names = [each.name for each in program.all_parameters()]
    assert names == ["embedding_0.w_0", "fc_0.w_0", "fc_1.w_0", "fc_1.b_0", "embedding_1.w_0"]


def test_a_started_loader_feeds_a_clone(program, x):
    loader = fluid.io.DataLoader.from_generator([x], 1, iterable=False)
    loader.set_batch_generator(lambda: [[X["x"]]])
    doubled = x * 2
    loader.start()
    assert started().run(program.clone(for_test=True), fetch_list=[doubled])[0].tolist() == [2, 4]
    loader.reset()
