"""The small calls around a model that Paddle 1.8's scripts make."""

import subprocess
import sys
import types

import numpy as np
import pytest

import paddle
from paddle import fluid


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_lrn_sums_the_squares_of_neighbouring_channels(data_format):
    x = np.random.default_rng(0).random((2, 6, 3, 4), "float32")
    sums = np.stack([(x[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(6)], 1)
    order = ["NCHW".index(axis) for axis in data_format]
    y = fluid.layers.lrn(paddle.to_tensor(x.transpose(order)), 3, 2, 0.5, data_format=data_format)
    np.testing.assert_allclose(y.numpy(), (x / (2 + 0.5 * sums) ** 0.75).transpose(order), 1e-5)
    with pytest.raises(ValueError, match="n is 4"):
        fluid.layers.lrn(y, 4)


def test_data_parallel_trains_the_layer_that_it_wraps():
    with fluid.dygraph.guard():
        strategy = fluid.dygraph.parallel.prepare_context()
        assert (strategy.nranks, fluid.dygraph.parallel.Env().local_rank) == (1, 0)
        inner = fluid.dygraph.Linear(2, 1)
        model = fluid.dygraph.DataParallel(inner, strategy)
        model.set_dict({"weight": np.ones((2, 1), "float32"), "bias": np.zeros(1, "float32")})
        x = fluid.dygraph.to_variable(np.float32([[1, 2]]))
        loss = model.scale_loss(fluid.layers.mean(model(x)))
        loss.backward()
        model.apply_collective_grads()
        fluid.optimizer.SGD(1.0, parameter_list=model.parameters()).minimize(loss)
        assert inner.weight.tolist() == [[0], [-1]]
        model.eval()
        assert fluid.layers.dropout(x, 0.5).tolist() == [[0.5, 1]]


def test_a_strategy_for_another_job_is_refused():
    with pytest.raises(ValueError, match="rank 1 of 4"):
        fluid.dygraph.prepare_context(types.SimpleNamespace(local_rank=1, nranks=4))


def test_the_installation_check_reports(capsys):
    fluid.install_check.run_check()
    assert "works" in capsys.readouterr().out


def test_a_program_runs_after_the_memory_hints():
    script = """
import numpy as np
from paddle import fluid
y = fluid.layers.lrn(fluid.layers.data("x", [1, 1, 1]), 1, 1.0, 3.0, 0.5)
program = fluid.default_main_program()
fluid.memory_optimize(program, skip_opt_set={y.name})
fluid.release_memory(program)
(out,) = fluid.Executor().run(feed={"x": np.ones((1, 1, 1, 1), "float32")}, fetch_list=[y])
print(program.global_block().ops[-1].type, round(out.item(), 4))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "lrn 0.5\n"
