import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import loading
import pytest
from loading import PATIENCE, Samples, comes_true, is_alive, picture, segments

from sampan.core import set_default_dtype
from sampan.dataloader import DataLoader


@pytest.fixture(autouse=True)
def leaves_no_worker():
    yield
    assert not multiprocessing.active_children()


def test_an_exception_keeps_its_type_traceback_and_index(method):
    epoch = iter(DataLoader(Samples(8, loading.fails_at_five), batch_size=2, num_workers=1))
    assert [next(epoch).tolist(), next(epoch).tolist()] == [[0, 1], [2, 3]]
    with pytest.raises(loading.Unreadable, match=r"png has code 7\n.*at index 5") as caught:
        next(epoch)
    assert caught.value.code == 7
    assert "in fails_at_five" in str(caught.value.__cause__)


def test_exceptions_that_are_hard_to_carry():
    class Local(KeyError):
        pass

    holds_a_lock = ValueError("locked")
    holds_a_lock.lock = threading.Lock()
    missing = FileNotFoundError(2, "No such file", "cat.png")
    for error in (Local("key"), holds_a_lock, missing):

        def sample(_, error=error):
            raise error

        with pytest.raises(type(error)) as caught:
            list(DataLoader(Samples(1, sample), num_workers=1))
        assert str(error) in str(caught.value)
        assert "at index 0" in "".join(traceback.format_exception(caught.value))
    assert caught.value.filename == "cat.png"


def test_errors_in_worker_init_fn_and_in_pickling():
    with pytest.raises(ZeroDivisionError):
        list(DataLoader(Samples(4), num_workers=1, worker_init_fn=lambda number: 1 / number))
    with pytest.raises(TypeError, match="pickle"):
        list(DataLoader(Samples(4), num_workers=1, collate_fn=lambda _: threading.Lock()))
    with pytest.raises(Exception, match="need a dataset and functions that pickle"):
        list(DataLoader(Samples(4, lambda i: i), num_workers=1, multiprocessing_context="spawn"))


def test_workers_have_the_default_dtype(method):
    set_default_dtype("float64")
    try:
        (batch,) = DataLoader(Samples(1, loading.in_default_dtype), num_workers=1)
    finally:
        set_default_dtype("float32")
    assert batch.dtype.label == "float64"


def test_a_killed_worker_is_reported_with_its_signal(method):
    with pytest.raises(RuntimeError, match=r"worker 0 .* signal 9 \(SIGKILL\)"):
        list(DataLoader(Samples(8, loading.dies_at_five), num_workers=1))


def test_a_death_is_noticed_while_waiting_for_another_worker(monkeypatch):
    monkeypatch.setattr("sampan.dataloader._pool.GRACE_SECONDS", 0.1)
    dataset = Samples(2, lambda i: os._exit(3) if i else loading.hangs(i))
    with pytest.raises(RuntimeError, match=r"worker 1 .* exited with status 3"):
        list(DataLoader(dataset, num_workers=2))


def test_timeout(method):
    with pytest.raises(RuntimeError, match=r"timed out: worker 0 .* 0\.1 seconds"):
        list(DataLoader(Samples(2, loading.hangs), num_workers=1, timeout=0.1))


def test_breaking_early_leaks_nothing(method):
    loader = DataLoader(Samples(64, picture), batch_size=2, num_workers=1)

    def usage_after_a_break():
        for _ in loader:
            break
        _ = None
        return len(os.listdir("/proc/self/fd")), threading.active_count(), segments()

    gc.collect()
    assert usage_after_a_break() == usage_after_a_break()


TRAINER = """
import multiprocessing, signal, sys
import loading
from sampan.dataloader import DataLoader

def sample(index):
    return loading.picture(index) if index < 2 else loading.hangs(index)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    dataset = loading.Samples(8, sample)
    epoch = iter(DataLoader(dataset, num_workers=2, multiprocessing_context=sys.argv[1]))
    next(epoch), next(epoch)
    try:
        print(*[child.pid for child in multiprocessing.active_children()], flush=True)
        next(epoch)
    except KeyboardInterrupt:
        print("interrupted")
"""

UNGUARDED = """
from sampan.dataloader import DataLoader
list(DataLoader([bytes(1 << 20)], num_workers=1, multiprocessing_context="spawn"))
"""


def start(tmp_path, script, *arguments):
    (tmp_path / "train.py").write_text(script)
    paths = [str(Path(loading.__file__).parent), *sys.path]
    return subprocess.Popen(
        [sys.executable, tmp_path / "train.py", *arguments],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def test_busy_workers_do_not_outlive_a_killed_parent(method, tmp_path):
    with start(tmp_path, TRAINER, method) as trainer:
        workers = trainer.stdout.readline().split()
        trainer.kill()
        assert len(workers) == 2
        assert comes_true(lambda: not any(map(is_alive, workers)))


def test_ctrl_c_ends_the_workers_quietly(method, tmp_path):
    with start(tmp_path, TRAINER, method) as trainer:
        workers = trainer.stdout.readline().split()
        os.killpg(trainer.pid, signal.SIGINT)
        assert trainer.communicate(timeout=PATIENCE) == ("interrupted\n", "")
    assert not any(map(is_alive, workers))


def test_a_spawning_script_without_a_main_guard_fails_and_does_not_hang(tmp_path):
    with start(tmp_path, UNGUARDED) as trainer:
        assert "exited with status 1" in trainer.communicate(timeout=PATIENCE)[1]
