"""Fluid's loaders and datasets feed programs."""

import numpy as np
import pytest

import paddle
from paddle import fluid

ROWS = np.arange(10, dtype="float32").reshape(5, 2)


@pytest.fixture
def x():
    paddle.enable_static()
    with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
        yield fluid.data("x", [None, 2])
    paddle.disable_static()


def samples():
    return ((row,) for row in ROWS)


@pytest.mark.parametrize("in_process", [False, True])
@pytest.mark.parametrize(
    "attach",
    [
        lambda loader, place: loader.set_sample_generator(samples, 2, False, place),
        lambda loader, place: loader.set_sample_list_generator(paddle.batch(samples, 2), place),
        lambda loader, place: loader.set_batch_generator(lambda: [[ROWS[:2]], [ROWS[2:]]], place),
    ],
)
def test_generators_feed(x, attach, in_process):
    loader = fluid.io.DataLoader.from_generator([x], 2, use_multiprocess=in_process)
    attach(loader, fluid.CPUPlace())
    doubled, executor = x * 2, fluid.Executor(fluid.CPUPlace())
    results = [executor.run(feed=feed, fetch_list=[doubled])[0] for feed in loader()]
    np.testing.assert_array_equal(np.concatenate(results), ROWS * 2)


def test_a_started_loader_feeds_until_it_ends(x):
    loader = fluid.io.DataLoader.from_generator([x], 2, iterable=False)
    loader.set_batch_generator(lambda: [[ROWS]])
    total, executor = fluid.layers.reduce_sum(x), fluid.Executor(fluid.CPUPlace())
    for _ in range(2):
        loader.start()
        assert executor.run(fetch_list=[total])[0] == 45
        with pytest.raises(fluid.core.EOFException):
            executor.run(fetch_list=[total])
        loader.reset()


def test_training_from_a_dataset_steps_and_inferring_does_not(x, tmp_path):
    weight = fluid.layers.create_parameter(
        [2], "float32", "w", default_initializer=fluid.initializer.Constant()
    )
    fluid.optimizer.SGD(1.0).minimize(fluid.layers.reduce_sum(x * weight))
    (tmp_path / "a").write_text("".join(f"2 {a} {b}\n" for a, b in ROWS))
    dataset = fluid.DatasetFactory().create_dataset()
    dataset.init(2, use_var=[x])
    dataset.set_filelist([tmp_path / "a"])
    executor = fluid.Executor(fluid.CPUPlace())
    executor.run(fluid.default_startup_program())
    for run in (executor.train_from_dataset, executor.infer_from_dataset):
        run(dataset=dataset)
        assert np.array(fluid.global_scope().find_var("w").get_tensor()).tolist() == [-20, -25]
