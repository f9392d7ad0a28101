"""Starts worker processes, deals tasks to them in turn, and watches that they live."""

from __future__ import annotations

import collections
import contextlib
import multiprocessing
import os
import pickle
import signal
import socket
import time
import weakref
from collections.abc import Callable, Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

from sampan.dataloader._channel import Channel
from sampan.dataloader._errors import ExceptionWrapper, add_context
from sampan.dataloader._fetchers import Sentinel
from sampan.dataloader._shared_memory import Receiver
from sampan.dataloader._worker import GRACE_SECONDS, WorkerConfig, worker_loop
from sampan.kernels.platform import START_METHOD


def as_context(context: Any) -> Any:
    """Return a multiprocessing context for one, for a start method's name, or for None."""
    if context is None:  # Asking for the default context would fix it for the whole program.
        chosen = multiprocessing.get_start_method(allow_none=True)
        context = chosen or START_METHOD
    return multiprocessing.get_context(context) if isinstance(context, str) else context


class _DeferredPickle:
    """Pickles a config while its process starts, as locks and queues require, but sends None.

    The bytes follow on the channel. `Process.start` would wait for ever to write them to a child
    that died first.
    """

    def __init__(self, config: WorkerConfig) -> None:
        self._config, self.data = config, b""

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            self.data = bytes(ForkingPickler.dumps(self._config, pickle.HIGHEST_PROTOCOL))
        except Exception as error:
            add_context(
                error, "Workers that are not forked need a dataset and functions that pickle."
            )
            raise
        return pickle.loads, (pickle.dumps(None),)


class _Worker:
    """The training process's handle on one worker."""

    def __init__(self, context: Any, number: int, config: WorkerConfig) -> None:
        self.number, self.receiver, self.outstanding = number, Receiver(), 0
        self.deferred = None if context.get_start_method() == "fork" else _DeferredPickle(config)
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours)
        self.process = context.Process(
            target=worker_loop, args=(theirs, number, self.deferred or config), daemon=True
        )
        with theirs:
            try:
                self.process.start()
            except BaseException:
                self.channel.close()
                raise

    def exit_error(self) -> RuntimeError:
        self.process.join(GRACE_SECONDS)
        code = self.process.exitcode
        if code is None or code >= 0:
            ending = "exited" if code is None else f"exited with status {code}"
        else:
            names = {each.value: f" ({each.name})" for each in signal.Signals}
            ending = f"was killed by signal {-code}{names.get(-code, '')}"
            if code == -signal.SIGKILL:
                ending += ", which the system sends when memory runs out"
        return RuntimeError(f"DataLoader worker {self.number} (pid {self.process.pid}) {ending}.")


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:
        return
    for worker in workers:
        worker.channel.close()
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        while workers:
            process = workers.pop().process
            process.kill()
            process.join()
            with contextlib.suppress(ValueError):  # If SIGCHLD is ignored, it never seems to end.
                process.close()


class _ClosedOnError:
    """Not a generator: on Python 3.10 that would leave a cycle, which keeps the workers alive."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind not in (None, GeneratorExit):
            self._pool.close()


class WorkerPool:
    """Worker processes, which end when it is closed or dropped. A ``timeout`` of 0 is none."""

    def __init__(self, config: WorkerConfig, context: Any, timeout: float) -> None:
        self._timeout, self._owner = timeout, os.getpid()
        self._workers: list[_Worker] = []
        self.close = weakref.finalize(self, _stop, self._workers, self._owner)
        with _ClosedOnError(self):
            for number in range(config.num_workers):
                self._workers.append(_Worker(as_context(context), number, config))
            for worker in self._workers:
                if worker.deferred is not None:
                    self._send(worker, worker.deferred.data)
                    worker.deferred.data = b""

    @property
    def is_usable(self) -> bool:
        """Whether it is open, and not the copy that a forked child has."""
        return self.close.alive and self._owner == os.getpid()

    def run(self, tasks: Iterator[Any], prefetch: int, seed: list[int]) -> Iterator[Any]:
        """Yield the tasks' batches in order. A worker whose fetcher has ended gets no more."""
        with _ClosedOnError(self):
            for worker in self._workers:
                while worker.outstanding:  # From an epoch that was left early.
                    self._receive(worker)
            first = int(np.random.SeedSequence(seed).generate_state(1)[0])
            seeds = {worker: (first + worker.number) % 2**32 for worker in self._workers}
            turns: collections.deque[_Worker] = collections.deque()

            def assign(worker: _Worker) -> None:
                if (task := next(tasks, Sentinel.END)) is not Sentinel.END:
                    message = seeds.pop(worker, None), task, worker.receiver.returned()
                    self._send(worker, pickle.dumps(message))
                    worker.outstanding += 1
                    turns.append(worker)

            for worker in self._workers * prefetch:
                assign(worker)
            while turns:
                worker = turns.popleft()
                # In a list, so that this frame does not hold the memory while the caller runs.
                answer = [self._receive(worker)]
                if isinstance(answer[0], ExceptionWrapper):
                    raise answer[0].rebuilt()
                if answer[0] is not Sentinel.END:
                    assign(worker)
                    yield answer.pop()

    def _send(self, worker: _Worker, data: bytes) -> None:
        # A worker that has died is reported in its turn, after the batches that it did send.
        with contextlib.suppress(EOFError):
            worker.channel.send(data, check=self._watch(worker))

    def _receive(self, worker: _Worker) -> Any:
        try:
            message = worker.channel.receive(self._watch(worker))
        except EOFError:
            raise worker.exit_error() from None
        worker.outstanding -= 1
        return worker.receiver.unpack(*message)

    def _watch(self, awaited: _Worker) -> Callable[[], None]:
        start = time.monotonic()

        def check() -> None:
            for worker in self._workers:
                if not worker.process.is_alive():
                    raise worker.exit_error() from None
            if self._timeout and time.monotonic() - start > self._timeout:
                awaited.process.kill()
                raise RuntimeError(
                    f"DataLoader timed out: worker {awaited.number} (pid {awaited.process.pid}) "
                    f"sent no batch for {self._timeout} seconds."
                ) from None

        return check
