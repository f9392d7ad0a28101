import numpy as np
import pytest
from running import run, start

from sampan import static
from sampan.core import ops, state
from sampan.core.ops.copy import overwrite

BATCHES = [{"x": np.float32([number])} for number in (1, 2, 3, 4)]


@pytest.fixture
def total(program):
    total = state.new_state("total", lambda: ops.zeros([1]))
    with program._optimized_guard():
        overwrite(total, total + static.data("x", [1]))
    start()
    return total


def test_training_runs_each_batch_and_prints_every_period(total, capsys):
    handler = static.FetchHandler({"sum": total})
    static.Executor().train_from_dataset(
        None, BATCHES, fetch_list=[total], print_period=2, fetch_handler=handler
    )
    lines = ["batch 2, total: [3.]", "batch 4, total: [10.]", "sum[0]: 10.0"]
    assert capsys.readouterr().out.splitlines() == lines


def test_inference_leaves_out_the_updates(total):
    static.Executor().infer_from_dataset(None, BATCHES)
    assert run([total], x=np.float32([0]))[0] == 0


def test_each_fetch_needs_one_label(total):
    with pytest.raises(ValueError, match="2 labels for 1 variables"):
        static.Executor().train_from_dataset(None, [], fetch_list=[total], fetch_info=["a", "b"])
