"""Each rank takes a GPU of its own, and every collective goes through NCCL."""

import numpy as np
import pytest
from jobs import PROGRAMS

from sampan import cuda

SCRIPT = """
import runpy, sys
import paddle
import paddle.distributed as dist

own = 1 - dist.get_rank()
assert paddle.get_device() == f"gpu:{{own}}"
dist.init_parallel_env()
assert paddle.set_device("gpu").gpu_device_id() == dist.ParallelEnv().dev_id == own
for sys.argv[1:] in (["train", {folder!r}], ["collectives"]):
    runpy.run_path({programs!r}, run_name="__main__")
x = paddle.to_tensor([float("nan") if own else 1.0, own])
dist.all_reduce(x, dist.ReduceOp.MAX)
assert str(x.tolist()) == "[nan, 1.0]"
if double := sys.modules.get("double.nccl"):
    assert len(set(double.calls)) == 7, set(double.calls)
"""


def test_two_ranks_reach_the_weights_of_one_process(has_gpu, run_python, tmp_path):
    if has_gpu:
        pytest.importorskip("mpi4py")
        if cuda.device_count() < 2:
            pytest.skip("NCCL needs a GPU for each rank.")
    script, alone = tmp_path / "script.py", tmp_path / "alone"
    script.write_text(SCRIPT.format(folder=str(tmp_path), programs=str(PROGRAMS)))
    alone.mkdir()
    run_python(PROGRAMS, "train", alone)
    run_python("-m", "paddle.distributed.launch", "--gpus=1,0", script)
    for name, value in np.load(alone / "state.npz").items():
        np.testing.assert_allclose(np.load(tmp_path / "state.npz")[name], value, 0, 1e-5)
