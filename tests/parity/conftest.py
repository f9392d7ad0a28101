"""These tests need real Paddle. `nox -s parity` names its interpreters in PADDLE_3 and PADDLE_2.

PADDLE_1 may name one with 1.8.5, which needs Python 3.7.
"""

import os

import peer
import pytest

collect_ignore_glob = [] if "PADDLE_3" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session")
def in_paddle(tmp_path_factory):
    """Return `peer.run`, with a folder of its own."""
    return lambda release, calls, share=False: peer.run(
        release, calls, tmp_path_factory.mktemp("calls"), share
    )
