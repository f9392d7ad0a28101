"""Starts a job from Python, with a function as each rank's program."""

from __future__ import annotations

import multiprocessing.spawn
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sampan import kernels
from sampan.core.backends.base import current_backend
from sampan.core.ranks import launched_rank
from sampan.distributed._mpiexec import mpiexec_command

_ENTRY = "from sampan.distributed._spawn import run_rank; run_rank()"


class SpawnedJob:
    """The processes that `spawn` started."""

    def __init__(self, function: Callable[..., Any], args: Iterable[Any], count: int) -> None:
        main = multiprocessing.spawn.get_preparation_data("rank")
        work = pickle.dumps({k: v for k, v in main.items() if k != "authkey"})
        work += pickle.dumps((function, tuple(args)))
        self._folder = tempfile.TemporaryDirectory(prefix="sampan-spawn-")
        Path(self._folder.name, "work").write_bytes(work)
        command = mpiexec_command(count, [], ["", "-c", _ENTRY, self._folder.name])
        self._launcher = subprocess.Popen(command, stdin=subprocess.PIPE)

    def join(self, timeout: float | None = None) -> bool:
        """Return whether the job has ended within ``timeout``, and raise if a rank failed."""
        try:
            status = self._launcher.wait(timeout)
        except subprocess.TimeoutExpired:
            return False
        except BaseException:
            self._launcher.terminate()
            raise
        with self._launcher, self._folder as folder:
            reports = sorted(Path(folder).glob("failure-*"), key=lambda path: path.stat().st_mtime)
            if reports:
                raise RuntimeError(reports[0].read_text(encoding="utf-8"))
        if status:
            raise RuntimeError(f"spawn: the job ended with status {status}. stderr names the rank.")
        return True


def spawn(
    func: Callable[..., Any],
    args: Iterable[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> SpawnedJob:
    """Run ``func(*args)`` on ``nprocs`` ranks, by default one for each GPU or else each core.

    The ranks import the main module, and end with this process at the latest, so ``daemon`` is a
    hint. So are the options ``start_method`` and ``backend``.
    """
    if unknown := sorted(options.keys() - {"start_method", "backend"}):
        raise ValueError(f"spawn: the option {unknown[0]} is not supported.")
    if nprocs < 1 and nprocs != -1:
        raise ValueError(f"spawn: nprocs is {nprocs}, but must be positive or -1.")
    if nprocs == -1:
        backend = current_backend()
        nprocs = kernels.get_num_threads() if backend.is_host else backend.device_count()
    job = SpawnedJob(func, args, nprocs)
    if join:
        job.join()
    return job


def _end_with_parent() -> None:
    """Wait on the pipe that the launcher forwards from the parent, which closes when that ends."""
    os.read(0, 1)
    os._exit(1)


def run_rank() -> None:
    """Be one rank of a spawned job."""
    folder, (rank, count) = Path(sys.argv[1]), launched_rank()
    if rank == 0:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with open(folder / "work", "rb") as file:
            # With this set, a main module that calls spawn unguarded raises instead of recursing.
            multiprocessing.current_process()._inheriting = True  # type: ignore[attr-defined]
            multiprocessing.spawn.prepare(pickle.load(file))
            del multiprocessing.current_process()._inheriting  # type: ignore[attr-defined]
            function, args = pickle.load(file)
        function(*args)
    except SystemExit as error:
        sys.last_value = error  # As `_rank` notes it.
        raise
    except Exception:
        report = f"Rank {rank} of {count} failed:\n{traceback.format_exc()}"
        (folder / f"failure-{rank}").write_text(report, encoding="utf-8")
        raise
