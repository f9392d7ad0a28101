"""A program that Sampan's layers and optimizers built goes on training when it is loaded."""

import numpy as np
import pytest
from training_data import STEPS, batch
from training_programs import cases, fluid_cases

import paddle
from paddle import fluid, nn, static
from paddle.fluid import layers

ONES = {"x": np.ones((1, 1), "float32")}


@pytest.fixture(autouse=True)
def program():
    main = static.Program()
    paddle.enable_static()
    scope, names = static.scope_guard(static.Scope()), fluid.unique_name.guard()
    with static.program_guard(main, static.Program()), scope, names:
        yield main
    paddle.disable_static()


def held(name):
    return np.array(static.global_scope().find_var(name).get_tensor())


def started():
    executor = static.Executor()
    executor.run(static.default_startup_program())
    return executor


def train(program, loss):
    executor = static.Executor()
    return [executor.run(program, batch(at + 1), [loss])[0].item() for at in range(STEPS)]


def loaded(file):
    program = paddle.load(file)
    static.load(program, file)
    return program


def dropping():
    x = static.data("x", [None, 2, 4, 4])
    loss = nn.Dropout(0.3)(nn.Linear(4, 4)(x)).square().mean()
    paddle.optimizer.Adam(0.05, amsgrad=True).minimize(loss)
    average = static.ExponentialMovingAverage(0.5)
    average.update()
    return loss


def adversarial():
    """The second pass reads weights that the first has changed, and a gradient is a loss."""
    x = static.data("x", [None, 2, 4, 4])
    maker, judge = nn.Linear(4, 4), nn.Linear(4, 1)
    made = maker(x)
    score = judge(made).tanh()
    loss = score.mean() + static.gradients(score, made)[0].square().mean()
    paddle.optimizer.SGD(0.5).minimize(loss, parameters=judge.parameters())
    paddle.optimizer.NAdam(0.1).minimize(-loss, parameters=maker.parameters())
    return loss


def recurrent():
    x = fluid.data("x", [None, 2, 4, 4])
    steps = layers.reshape(x, [layers.shape(x)[0], -1, 4])
    loss = layers.mean(layers.rnn(layers.GRUCell(3), steps)[0])
    fluid.optimizer.Adam(0.05).minimize(loss)
    return loss


def branching():
    x = static.data("x", [None, 2, 4, 4])
    loss = nn.functional.relu(nn.Linear(4, 4)(x)).square().mean()
    rules = paddle.optimizer.Adam(0.1), paddle.optimizer.SGD(0.1)
    static.nn.cond(x.sum() > 0, *(lambda each=each: each.minimize(loss) and None for each in rules))
    return loss


OWN = {f"fluid_{name}": build for name, build in fluid_cases().items()} | cases()
OWN |= {each.__name__: each for each in (dropping, adversarial, recurrent, branching)}


@pytest.mark.parametrize("name", OWN)
def test_a_loaded_program_equals_the_saved_one(program, tmp_path, name):
    loss, executor = OWN[name](), started()
    static.data("y", [None, 1], "int64")
    executor.run(program, batch(0))
    static.save(program, tmp_path / "m")

    def outcome(program):
        paddle.seed(0)
        tested = [] if name == "branching" else train(program.clone(for_test=True), loss.name)
        return tested + train(program, loss.name), {name: held(name) for name in state}

    state = program.state_dict()
    losses, values = outcome(program)
    assert losses[-1] != losses[0]
    for suffix in ("pdmodel", "json"):
        with static.scope_guard(static.Scope()):
            again = loaded(tmp_path / f"m.{suffix}")
            assert {x.name for x in again.all_parameters()} == {
                x.name for x in program.all_parameters()
            }
            found = outcome(again)
        assert found[0] == pytest.approx(losses, rel=1e-4)
        for each, value in values.items():
            np.testing.assert_allclose(found[1][each], value, 1e-3, 1e-5, err_msg=each)


def falling(rate):
    weight = paddle.ParamAttr("w", nn.initializer.Constant(1.0))
    loss = nn.Linear(1, 1, weight)(static.data("x", [None, 1])).mean()
    paddle.optimizer.SGD(rate).minimize(loss)
    return loss


def test_the_two_programs_alone_train(program):
    falling(0.25)
    startup, main = (
        static.Program.parse_from_string(each.desc.serialize_to_string())
        for each in (static.default_startup_program(), program)
    )
    executor = static.Executor()
    executor.run(startup)
    assert executor.run(main, ONES, ["w@GRAD"])[0].item() == 1
    executor.run(static.deserialize_program(main.desc.serialize_to_string()), ONES)
    assert held("w").item() == 0.5


def test_a_schedule_stays_where_it_was_until_the_program_gets_it(program, tmp_path):
    falling(schedule := paddle.optimizer.lr.ExponentialDecay(0.5, 0.5))
    schedule.step()
    paddle.save(program, tmp_path / "m.pdmodel")
    again, executor = paddle.load(tmp_path / "m.pdmodel"), started()
    schedule.step()
    executor.run(again, ONES)
    assert held("w").item() == 0.75
    again.lr_scheduler = schedule
    executor.run(again, ONES)
    assert held("w").item() == 0.625


def test_a_clone_for_testing_is_refused_if_the_file_cannot_tell(program):
    nn.functional.rrelu(static.data("x", [None, 1]))
    again = static.Program.parse_from_string(program.desc.serialize_to_string())
    with pytest.raises(NotImplementedError, match="rrelu"):
        again.clone(for_test=True)


def test_a_program_that_cannot_be_saved_leaves_its_state_and_no_older_program(program, tmp_path):
    x = static.data("x", [1, 1, 3, 3])
    loss = nn.Conv2D(1, 1, 2)(x).mean()
    started()
    static.save(program, tmp_path / "m")
    static.nn.cond(x.sum() > 0, lambda: paddle.optimizer.SGD(0.1).minimize(loss) and None)
    with pytest.warns(UserWarning, match="convolution_weight_grad"):
        static.save(program, tmp_path / "m")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.pdopt", "m.pdparams"]
