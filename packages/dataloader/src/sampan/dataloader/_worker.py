"""What runs in a worker process."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import os
import pickle
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sampan.core import set_default_dtype
from sampan.core.dispatch.modes import using_mode
from sampan.dataloader._channel import Channel
from sampan.dataloader._errors import ExceptionWrapper
from sampan.dataloader._fetchers import Fetcher
from sampan.dataloader._random_state import seed_all
from sampan.dataloader._shared_memory import Sender
from sampan.kernels import set_num_threads

# How long a worker that is told to stop may take to finish its batch.
GRACE_SECONDS = 2.0


@dataclasses.dataclass(frozen=True)
class WorkerInfo:
    """A worker's number, how many there are, its seed for this epoch and its own dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Describe the worker process that calls this. Outside one, return None."""
    return _info


class WorkerConfig(NamedTuple):
    """What all the workers of a loader are given."""

    fetcher: Fetcher
    num_workers: int
    worker_init_fn: Callable[[int], object] | None
    use_shared_memory: bool
    # A worker that is not forked would not otherwise have it.
    default_dtype: str


def _listen(channel: Channel, inbox: queue.SimpleQueue[Any], stopped: threading.Event) -> None:
    """Queue the messages. When the parent closes its end or dies, end the process."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            inbox.put(channel.receive()[0])
    stopped.set()
    inbox.put(None)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _isolate() -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    set_num_threads(1)
    gc.freeze()  # A collection would write to, and so copy, the parent's pages.


def _begin(config: WorkerConfig, number: int, seed: int, is_first: bool) -> None:
    global _info
    _info = WorkerInfo(number, config.num_workers, seed, config.fetcher.dataset)
    seed_all(seed)
    if is_first and config.worker_init_fn is not None:
        config.worker_init_fn(number)
    config.fetcher.begin()


def worker_loop(end: socket.socket, number: int, config: WorkerConfig | None) -> None:
    """Answer each task with a batch or an error. With no ``config``, the first message is one."""
    _isolate()
    channel, stopped = Channel(end), threading.Event()
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(channel, inbox, stopped), daemon=True).start()
    with using_mode(None), contextlib.suppress(EOFError):
        try:
            config = config or pickle.loads(inbox.get())
        except Exception as error:
            Sender(channel, False).send(ExceptionWrapper(error, number))
            return
        set_default_dtype(config.default_dtype)
        sender, is_first = Sender(channel, config.use_shared_memory), True
        while (message := inbox.get()) and not stopped.is_set():
            try:
                seed, task, returned = pickle.loads(message)
                sender.take_back(returned)
                if seed is not None:
                    _begin(config, number, seed, is_first)
                    is_first = False
                sender.send(config.fetcher.fetch(task, sender.allocate))
            except Exception as error:
                sender.send(ExceptionWrapper(error, number))
