"""This process's link to the others: starting MPI, waiting on it, and leaving it."""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
import sys
import time
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from sampan import kernels
from sampan.core.backends.base import current_backend
from sampan.core.places import get_device, set_device
from sampan.core.ranks import launched_rank
from sampan.kernels import platform

# A wait spins this long, since peers are usually close behind, and then sleeps between polls.
_SPIN_SECONDS, _SLEEP_SECONDS = 0.02, 0.0002
# The launcher drops output that it has not yet forwarded when the job is aborted.
_FORWARDING_SECONDS = 0.2


def import_mpi() -> Any:
    """Return mpi4py's interface, whose import starts MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ImportError(
            "Running several processes needs MPI. Install Sampan's `distributed` extra, or mpi4py "
            f"beside your cluster's MPI. Importing it failed with: {error}"
        ) from error
    return MPI


class Call(NamedTuple):
    """The ``number``-th operation on a channel, in which each of ``peers`` must take part."""

    label: str
    channel: Hashable
    number: int
    peers: Sequence[int]
    timeout: float | None


class Job:
    """A running MPI job.

    MPI would wait for ever on a rank that has exited. So a rank that leaves tells the others how
    many operations it took part in, and a wait for a later one raises.
    """

    def __init__(self) -> None:
        self.mpi = import_mpi()
        self.world = self.mpi.COMM_WORLD.Dup()
        self.rank, self.size = self.world.rank, self.world.size
        if self.size != (expected := launched_rank()[1]):
            raise RuntimeError(
                f"The environment announces {expected} ranks, but MPI found {self.size}. Start the "
                "job with paddle.distributed.launch, or with the launcher of mpi4py's own MPI."
            )
        self._exit_comm = self.world.Dup()
        self._counts: collections.Counter[Hashable] = collections.Counter()
        self._exited: dict[int, collections.Counter[Hashable]] = {}
        self._pid, self._excepthook = os.getpid(), sys.excepthook
        self.unfinished: set[Any] = set()
        """Tasks in flight. MPI uses their buffers, so they must outlive the caller's interest."""
        sys.excepthook = self._abort
        atexit.register(self._leave)
        self._share_cores()

    def _share_cores(self) -> None:
        """Divide each set of cores among the ranks that may run on it, and deal out the GPUs."""
        machine = self.world.Split_type(self.mpi.COMM_TYPE_SHARED)
        cores = platform.cores()
        sharers = sum(not cores.isdisjoint(other) for other in machine.allgather(cores))
        # A rank starts on its own GPU if its launcher has told it its place, as not all do.
        backend = current_backend()
        is_first = get_device() == f"{backend.name}:0"
        if is_first and not os.environ.get("FLAGS_selected_gpus") and not backend.default_number():
            set_device(f"{backend.name}:{machine.rank % backend.device_count()}")
        machine.Free()
        if not os.environ.get("OMP_NUM_THREADS"):
            kernels.set_num_threads(max(1, kernels.get_num_threads() // sharers))

    def begin_call(
        self, label: str, channel: Hashable, peers: Sequence[int], timeout: float | None
    ) -> Call:
        """Count an operation on ``channel``."""
        if os.getpid() != self._pid:
            raise RuntimeError(f"{label}: a forked process, such as a loader's worker, is no rank.")
        self._counts[channel] += 1
        return Call(label, channel, self._counts[channel], peers, timeout)

    def wait(self, requests: Iterable[Any], call: Call) -> None:
        """Poll until ``requests`` complete, so that Ctrl-C and a peer's exit are both noticed."""
        pending, start = list(requests), time.monotonic()
        while not self.mpi.Request.Testall(pending):
            waited = time.monotonic() - start
            if waited < _SPIN_SECONDS:
                os.sched_yield()
                continue
            self._poll_exits()
            for peer, counts in self._exited.items():
                if peer in call.peers and counts[call.channel] < call.number:
                    raise RuntimeError(
                        f"{call.label}: rank {peer} has exited without taking part. Every rank "
                        "must make the same calls, and so take the same number of steps."
                    )
            if call.timeout is not None and waited > call.timeout:
                raise TimeoutError(
                    f"{call.label}: the ranks {list(call.peers)} did not all take part within "
                    f"{call.timeout:g} s."
                )
            time.sleep(_SLEEP_SECONDS)

    def _poll_exits(self) -> None:
        while (message := self._exit_comm.improbe()) is not None:
            rank, counts = message.recv()
            self._exited[rank] = counts

    def _leave(self) -> None:
        if os.getpid() != self._pid or self.mpi.Is_finalized():
            return
        if isinstance(error := getattr(sys, "last_value", None), SystemExit) and error.code:
            from mpi4py.run import set_abort_status

            print(f"Rank {self.rank} of {self.size} exited with {error.code!r}.", file=sys.stderr)
            time.sleep(_FORWARDING_SECONDS)
            set_abort_status(error)
            return
        sent = [self._exit_comm.isend((self.rank, self._counts), to) for to in range(self.size)]
        while not self.mpi.Request.Testall(sent) or len(self._exited) < self.size:
            self._poll_exits()
            time.sleep(10 * _SLEEP_SECONDS)

    def _abort(self, *exception: Any) -> None:
        """Report an uncaught exception, and end every rank."""
        if os.getpid() != self._pid:
            self._excepthook(*exception)
            return
        try:
            print(f"Rank {self.rank} of {self.size} failed:", file=sys.stderr)
            self._excepthook(*exception)
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(OSError, ValueError):
                    stream.flush()
            time.sleep(_FORWARDING_SECONDS)
        finally:
            self.mpi.COMM_WORLD.Abort(1)
