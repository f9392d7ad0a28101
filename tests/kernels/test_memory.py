import gc
import sys
import weakref

import pytest

from sampan import kernels


@pytest.fixture(autouse=True)
def _thresholds():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


def test_collection_is_deferred_until_the_outermost_block_ends():
    before = gc.get_threshold()
    with pytest.raises(KeyError), kernels.deferring_gc():  # noqa: PT012
        with kernels.deferring_gc():
            pass
        assert gc.get_threshold()[0] > before[0]
        raise KeyError
    assert gc.get_threshold() == before


def test_an_import_leaves_frozen_objects_frozen_and_others_collectable(monkeypatch):
    class Cycle:
        pass

    with kernels.deferring_gc():
        monkeypatch.setitem(sys.modules, "first_import", sys)
        cycle = Cycle()
        cycle.itself, watcher = cycle, weakref.ref(cycle)
    del cycle
    gc.collect()
    assert watcher() is None
    gc.freeze()
    try:
        with kernels.deferring_gc():
            monkeypatch.setitem(sys.modules, "second_import", sys)
        assert gc.get_freeze_count()
    finally:
        gc.unfreeze()


def test_a_threshold_of_the_user_stays():
    with kernels.deferring_gc():
        gc.set_threshold(0)
    with kernels.deferring_gc():
        assert gc.get_threshold()[0] == 0
    assert gc.get_threshold()[0] == 0
