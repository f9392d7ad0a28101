"""The launcher takes Paddle's options."""

import sys

import pytest
from jobs import run

LAUNCH = [sys.executable, "-m", "sampan.distributed.launch"]
SCRIPT = """
import os
names = "PADDLE_TRAINER_ID FLAGS_selected_gpus PADDLE_JOB_ID PADDLE_MASTER PADDLE_NNODES"
os.write(1, " ".join(os.environ[name] for name in names.split()).encode() + b"\\n")
"""


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "script.py").write_text(SCRIPT)
    return str(path)


def test_each_listed_device_gets_a_rank(script):
    options = ["--gpus", "7,4", "--job_id=a", "--master=first:1", "--nnodes=1", "--log_level=INFO"]
    done = run([*LAUNCH, *options, script], CUDA_VISIBLE_DEVICES="4,5,7")
    assert sorted(done.stdout.splitlines()) == ["0 2 a first:1 1", "1 0 a first:1 1"], done.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--devices=1,1", "must be different numbers"),
        ("--devices=3", "CUDA_VISIBLE_DEVICES is 0,1"),
        ("--nnodes=2", "List the machines with --ips"),
        ("--run_mode=ps", "run_mode"),
    ],
)
def test_an_option_that_cannot_be_honored_is_refused(option, message, script):
    done = run([*LAUNCH, option, script], CUDA_VISIBLE_DEVICES="0,1")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
