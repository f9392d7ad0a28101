import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sampan import kernels
from sampan.core import to_tensor

MATRIX = np.random.default_rng(0).standard_normal((300, 300), dtype="float32")


@pytest.fixture(autouse=True)
def _four_threads():
    before = kernels.get_num_threads()
    kernels.set_num_threads(4)
    yield
    kernels.set_num_threads(before)


def work(_=None):
    x = to_tensor(MATRIX)
    return ((x @ x).tanh() + x.T).sum(0).numpy().tobytes()


def test_python_threads_that_share_the_pool_get_the_same_bits():
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(work, range(64))) == {work()}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_a_working_pool():
    expected = work()
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(work).get(timeout=60) == expected


def test_the_pool_shrinks_and_grows():
    expected = np.frombuffer(work(), "float32")
    for count in (1, 7, 2, 3):
        kernels.set_num_threads(count)
        np.testing.assert_allclose(np.frombuffer(work(), "float32"), expected, atol=1e-3)
