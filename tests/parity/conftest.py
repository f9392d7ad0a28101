"""These tests need real Paddle. `nox -s parity` names its interpreters in PADDLE_3 and PADDLE_2.

PADDLE_1 may name one with 1.8.5, which needs Python 3.7.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

collect_ignore_glob = [] if "PADDLE_3" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session")
def in_paddle(tmp_path_factory):
    """Return a function that makes calls in a release of Paddle, or for None in Sampan.

    A failure is its message.
    """

    def run(release, calls):
        file = tmp_path_factory.mktemp("calls") / "calls"
        file.write_bytes(pickle.dumps(calls))
        python = os.environ[f"PADDLE_{release}"] if release else sys.executable
        command = [python, "-B", Path(__file__).with_name("peer.py"), file]
        environment = {**os.environ, **({"PYTHONPATH": ""} if release else {})}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-2000:]
        return pickle.loads(file.read_bytes())

    return run
