import multiprocessing

import pytest
from loading import START_METHODS


@pytest.fixture(params=START_METHODS)
def method(request):
    """Make each start method the program's default in turn."""
    previous = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(request.param, force=True)
    yield request.param
    multiprocessing.set_start_method(previous, force=True)
