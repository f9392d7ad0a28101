"""Bars show on a terminal once a job is slow, and nowhere else."""

import io
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor

from sampan.core.progress import progress


def work():
    with progress("Sorting", 4, "file") as advance:
        advance(1)


def test_a_slow_job_draws_a_bar_and_erases_it(terminal):
    screen = terminal()
    work()
    *_, bar, blanks, rest = screen.getvalue().split("\r")
    assert bar.startswith("Sorting:")
    assert (blanks.strip(), rest) == ("", "")


def test_a_quick_job_draws_nothing(terminal):
    screen = terminal(delay=60)
    work()
    assert screen.getvalue() == ""


def test_a_job_in_the_background_draws_nothing(terminal):
    screen = terminal()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    assert screen.getvalue() == ""


def test_files_and_loggers_get_nothing(terminal, monkeypatch):
    terminal()
    log = io.StringIO()
    for stream in (log, types.SimpleNamespace(write=log.write), None):
        monkeypatch.setattr(sys, "stderr", stream)
        work()
    assert log.getvalue() == ""


def test_a_bar_leaves_no_thread_and_the_start_method_open():
    code = """
import io, multiprocessing, sys, threading
from sampan.core.progress import progress
sys.stderr = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
with progress("Sorting", 1):
    print(threading.active_count(), multiprocessing.get_start_method(allow_none=True))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 None\n"
