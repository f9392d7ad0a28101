"""Ranks whose tensors are on devices average through NCCL, and stage the rest on the host."""

import sys
from pathlib import Path

import numpy as np
import pytest
from jobs import PROGRAMS, run, succeed

from sampan import cuda

ON_DEVICE = """
import runpy, sys
from sampan import distributed
from sampan.core import places

if sys.argv.pop(1) == "False":
    sys.path.append({tests!r})
    __import__("double").install()
places.set_device("gpu")
distributed.init_parallel_env()
runpy.run_path({programs!r}, run_name="__main__")
"""


def test_two_ranks_reach_the_weights_of_one_process(has_gpu, tmp_path):
    if has_gpu and cuda.device_count() < 2:
        pytest.skip("NCCL needs a GPU for each rank.")
    script, alone = tmp_path / "script.py", tmp_path / "alone"
    script.write_text(ON_DEVICE.format(tests=str(Path(__file__).parent), programs=str(PROGRAMS)))
    alone.mkdir()
    succeed(1, "train", alone)
    launch = [sys.executable, "-m", "sampan.distributed.launch", "--nproc_per_node=2", script]
    for arguments in (["train", tmp_path], ["collectives"]):
        done = run([*launch, str(has_gpu), *arguments])
        assert done.returncode == 0, done.stderr
    for name, value in np.load(alone / "state.npz").items():
        np.testing.assert_allclose(np.load(tmp_path / "state.npz")[name], value, 0, 1e-5)
