"""Datasets that spawned workers can import, and ways to look for leaks."""

import multiprocessing
import os
import random
import re
import signal
import time
from pathlib import Path

import numpy as np

from sampan.core import ops
from sampan.dataloader import Dataset, IterableDataset, get_worker_info

START_METHODS = ["fork", "spawn", "forkserver"]
# Large enough to be stacked sample by sample, and to cross in shared memory.
WIDTH = 10_000
# How long a test waits for what takes milliseconds on an idle machine.
PATIENCE = 60

multiprocessing.set_forkserver_preload(["loading", "sampan.dataloader._pool"])


class Samples(Dataset):
    def __init__(self, count, sample=int):
        self.count, self.sample = count, sample

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.sample(index)


class Shares(IterableDataset):
    """The numbers below ``count``, dealt to the workers."""

    def __init__(self, count):
        self.count = count

    def __iter__(self):
        info = get_worker_info()
        return iter(range(self.count)[info.id :: info.num_workers] if info else range(self.count))


def picture(index):
    return np.full(WIDTH, index, "float32"), {"label": index, "name": f"n{index}"}


def draws(index):
    return np.array([np.random.random(), random.random(), float(ops.rand([]))]), os.getpid()


class Unreadable(Exception):
    def __init__(self, path, code):
        super().__init__(f"{path} has code {code}")
        self.code = code


def fails_at_five(index):
    if index == 5:
        raise Unreadable("cat.png", 7)
    return index


def in_default_dtype(index):
    return ops.ones([1])


def dies_at_five(index):
    if index == 5:
        os.kill(os.getpid(), signal.SIGKILL)
    return index


def hangs(index):
    time.sleep(10 * PATIENCE)


def values(loader):
    return [batch.tolist() for batch in loader]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def comes_true(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def segments():
    """Count the shared mappings of nameless files: memfds, or what a Python without them uses."""
    maps = Path("/proc/self/maps").read_text()
    return len(re.findall(r"(?m) rw-s .*(sampan-batch|/#\d+) \(deleted\)$", maps))
