import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from model_files import SAVED, assert_same, inputs_of, predictor_of, save

from sampan import inference, io
from sampan.core import DType, ops


@pytest.fixture
def predictor():
    return inference.create_predictor(inference.Config(SAVED / "0.1-json", "cnn"))


def test_batch_norm_is_folded(predictor):
    predictor.run([ops.ones([1, 3, 8, 8])])
    (schedule,) = predictor._engine.runner.schedules
    assert "frozen_batch_norm" not in [each.op.name for each in schedule.graph.instructions]


def test_handles_taken_before_a_run_and_clones_in_threads(predictor):
    def work(own, x):
        result = own.get_output_handle(own.get_output_names()[0])
        for _ in range(20):
            own.get_input_handle("x").copy_from_cpu(x)
            own.run()
        found[id(x)] = result.copy_to_cpu()

    found, inputs = {}, inputs_of("cnn")
    threads = [threading.Thread(target=work, args=(predictor.clone(), x)) for x in inputs]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    expected = io.load(SAVED / "0.1-json/cnn.expected", return_numpy=True)
    assert_same([found[id(x)] for x in inputs], expected)


@pytest.mark.parametrize("format", ["json", "pdmodel"])
def test_a_new_process_imports_only_what_its_model_needs(format):
    code = f"""if True:
        import gc, sys
        before = gc.get_threshold()
        from sampan import inference
        from sampan.core import ops
        config = inference.Config({str(SAVED / f"0.1-{format}")!r}, "cnn")
        inference.create_predictor(config).run([ops.ones([1, 3, 8, 8])])
        assert gc.get_threshold() == before
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    needless = "nn.layers io.checkpoint inference.model_io inference.convert.ops.detection"
    needless += " nn.functional.loss static.control_flow static.program static.passes.fuse_rotary"
    assert not {f"sampan.{name}" for name in needless.split()}.intersection(loaded)


def test_mistakes_are_named(predictor):
    with pytest.raises(RuntimeError, match="x has no value"):
        predictor.run()
    with pytest.raises(ValueError, match=r"no input named 'y'.*\['x'\]"):
        predictor.get_input_handle("y")
    with pytest.raises(ValueError, match=r"x is float32\[-1, 3, -1, -1\].*float64\[2\]"):
        predictor.run([ops.ones([2], "float64")])


def test_a_handle_describes_its_value(predictor):
    handle = predictor.get_input_handle("x")
    assert (handle.name(), handle.shape(), handle.type()) == ("x", [-1, 3, -1, -1], DType.FLOAT32)
    handle.reshape([2, 3, 4, 4])
    assert handle.shape() == [2, 3, 4, 4]
    with pytest.raises(TypeError, match="not list"):
        handle.copy_from_cpu([1.0])


def test_a_size_that_the_model_does_not_need_may_differ(tmp_path):
    save(tmp_path / "m", ops.exp, np.ones((1, 2), "float32"), batch=False)
    assert predictor_of(tmp_path / "m").run([ops.zeros([3, 1])])[0].tolist() == [[1]] * 3


@pytest.mark.parametrize("shape", [(1, 1), (4, 5)])
def test_a_number_that_is_selected_follows_the_size_that_is_fed(tmp_path, shape):
    save(
        tmp_path / "m", lambda x: ops.where(x > 0, x, 7.0), np.ones((2, 3), "float32"), batch=False
    )
    (y,) = predictor_of(tmp_path / "m").run([ops.zeros(shape)])
    assert y.tolist() == np.full(shape, 7).tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_a_clone_serves_can_predict(tmp_path):
    save(tmp_path / "net", lambda x: x @ ops.ones([64, 64]), np.ones((1, 64), "float32"))
    first = inference.create_predictor(inference.Config(str(tmp_path)))
    clone, done = first.clone(), threading.Event()

    def serve():
        while not done.is_set():
            for rows in (1, 32):
                clone.run([ops.ones([rows, 64])])

    (thread := threading.Thread(target=serve)).start()
    try:
        for _ in range(30):
            if (child := os.fork()) == 0:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os._exit(first.run([ops.ones([16, 64])])[0].shape != [16, 64])
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()
